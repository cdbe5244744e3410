import pytest

from tests.layouts import put
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.namelists import read_classes, read_names


@pytest.mark.parametrize(
    "text",
    [
        "floor\n3 seater sofa\n",
        "\ufefffloor, 3 seater sofa\r\n",
        "Our classes\n\nName\nfloor\n3 seater sofa",
        "Survey,\nid,name\n0,floor\n1,3 seater sofa",
        "id;name;remarks\n0.0;floor;checked\n1.0;3 seater sofa;",
        "3 seater sofa\t1\nfloor\t0\nunlabelled\t-1",
    ],
)
def test_class_lists_as_people_save_them(tmp_path, text):
    assert read_classes(put(tmp_path / "classes.txt", text)) == {0: "floor", 1: "3 seater sofa"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Our classes\n0 floor\n1 wall", "but not 'Our classes'"),
        ("floor\nwall\n7,door", "but not 'floor'"),
        ("0,floor\n1,", "no name for the label 1"),
        ("1 floor\n1 wall", "'1' twice"),
        ("\n", "lists no names"),
    ],
)
def test_a_list_that_would_shift_labels_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_classes(put(tmp_path / "classes.txt", text))


def test_a_name_that_looks_like_a_heading_stays_inside_a_list(tmp_path):
    assert read_names(put(tmp_path / "names.txt", "bottle\nlabel\ncap")) == ["bottle", "label", "cap"]
