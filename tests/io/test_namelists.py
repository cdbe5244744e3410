import pytest

from tests.layouts import put
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.namelists import read_classes, read_entries, read_names, read_rows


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
        ("Office\n0 floor\n1 wall", "but not 'Office'"),
        ("floor\nwall\n7,door", "but not 'floor'"),
        ("0,floor\n1,", "no name for the label 1"),
        ("1 floor\n1 wall", "'1' twice"),
        ("id,name\n0,\n1,\n2,", "nothing in its column 'name'"),
        ("\n", "lists no names"),
    ],
)
def test_a_list_that_would_shift_labels_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_classes(put(tmp_path / "classes.txt", text))


def test_a_name_that_looks_like_a_heading_stays_inside_a_list(tmp_path):
    assert read_names(put(tmp_path / "names.txt", "bottle\nlabel\ncap")) == ["bottle", "label", "cap"]


@pytest.mark.parametrize(
    "text",
    [
        "id,name\n2,floor\n5,pipe #2\n",
        "2,floor\n5,pipe #2\n",
        "```csv\nid,name\n2,floor\n5,pipe #2\n```\n",
        "floor;2\npipe #2;5\n",
        ",name\n2,floor\n5,pipe #2\n",
        ",0\n2,floor\n5,pipe #2\n",
        ",trainId,name,count\n0,2,floor,90\n1,5,pipe #2,70\n",
        "label,category,class name\n2,structure,floor\n5,services,pipe #2\n",
        "2 floor # level\n5 pipe #2\n",
        "2. floor\n5) pipe #2\n",
        "Office classes\n-----\n2: floor\n5: pipe #2\n",
        "ID Name\n2 floor\n5 pipe #2\n",
        "id,class,remarks\n2,floor\n5,pipe #2,round, long\n",
        "2,floor,#ff0000\n5,pipe #2,#0000ff\n",
        "2,floor,255,0,0\n5,pipe #2,0,0,255\n",
    ],
)
def test_numbers_are_labels_and_never_classes(tmp_path, text):
    path = put(tmp_path / "classes.txt", text)
    assert (read_names(path), read_classes(path)) == (["floor", "pipe #2"], {2: "floor", 5: "pipe #2"})


@pytest.mark.parametrize(
    "start",
    ["0\n", "name\n", "Our classes\n", "Our classes\nname\n", "Things to find:\n\n", "# label\n", "name\n- "],
)
def test_a_plain_title_or_heading_shifts_nothing(tmp_path, start):
    assert read_classes(put(tmp_path / "classes.txt", start + "floor\nroom")) == {0: "floor", 1: "room"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label\nfloor\nwall", "'label', which could be a class or a title"),
        ("Room\nfloor\nwall", "class or a title"),
        ("Office survey\nfloor\nwall", "class or a title"),
        ("Office\n\nFloor\nWall", "class or a title"),
        ("S3DIS labels\nFloor\nWall", "class or a title"),
        ("room,\nfloor,\nwall,", "class or a title"),
        ("Office\nname\nFloor\nWall", "class or a title"),
        ("id,name\n", "lists no names"),
        ('name\n"coffee\ntable"\nwall', "quote is left open"),
        ("id,name\n1,floor\n2,wall\nand,door", "but not 'and door'"),
        ("floor\nsofa, couch\nwall", "'sofa, couch' on one line"),
        ("id,label,name\n1,4,floor\n2,9,wall", "'id' and 'label'"),
    ],
)
def test_a_list_that_could_mean_two_things_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_classes(put(tmp_path / "classes.txt", text))


@pytest.mark.parametrize(
    "names",
    [
        ["2 seater sofa", "3 seater sofa"],
        ["3 seater sofa"],
        ["pipe 1", "pipe 2", "wall"],
        ["door #B", "wall"],
    ],
)
def test_a_number_may_be_part_of_a_name(tmp_path, names):
    path = put(tmp_path / "classes.txt", "\n".join(names))
    assert read_names(path) == list(read_classes(path).values()) == names


def test_a_first_name_may_say_whose_it_is(tmp_path):
    assert read_names(put(tmp_path / "classes.txt", "my shelf\nour desk")) == ["my shelf", "our desk"]


def test_rooms_keep_their_numbers_and_known_names_are_no_heading(tmp_path):
    assert read_entries(put(tmp_path / "a.txt", "room\n1 hall\n2 office\n101")) == [
        "1 hall",
        "2 office",
        "101",
    ]
    assert read_entries(put(tmp_path / "a.txt", "id,room\n1,hall\n2,office")) == ["hall", "office"]
    assert read_rows(put(tmp_path / "a.txt", "label\ncap"), known=["cap", "Label"]) == [["label"], ["cap"]]
    assert read_rows(put(tmp_path / "a.txt", "id,name\n1,cap\n2,lid"), known=["cap"]) == [["cap"], ["lid"]]


@pytest.mark.parametrize("text", ["name\nlabel\nroom", "0 label\n1 room", "label,0\nroom,1"])
def test_a_first_class_may_be_named_like_a_heading(tmp_path, text):
    assert read_classes(put(tmp_path / "classes.txt", text)) == {0: "label", 1: "room"}


@pytest.mark.parametrize("line", ["{} wall", "wall {}", "{},wall", "wall\t-{}"])
@pytest.mark.parametrize("digits", [19, 5000])
def test_a_label_too_long_for_an_integer_is_refused(tmp_path, line, digits):
    lines = [
        line.replace("wall", name).format(label) for name, label in (("a", 1), ("b", 2), ("c", "9" * digits))
    ]
    with pytest.raises(InputError, match="numbers some lines"):
        read_classes(put(tmp_path / "classes.txt", "\n".join(lines)))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("floor,0\n107,1\n", ["floor", "107"]),
        ("107,0\nfloor,1\n", ["107", "floor"]),
        ("0,floor\n1,107\n", ["floor", "107"]),
        ("0 floor\n1 007\n", ["floor", "007"]),
        ("floor\n107\n", ["floor", "107"]),
        ("id,name\n0,4711\n1,107\n", ["4711", "107"]),
        ("4711,0\n107,1\n", ["4711", "107"]),
        ("1,0\n2,1\n", ["1", "2"]),
        ("4711\n107\n", ["4711", "107"]),
    ],
)
def test_a_part_number_can_be_a_class(tmp_path, text, names):
    assert read_classes(put(tmp_path / "classes.txt", text)) == dict(enumerate(names))


@pytest.mark.parametrize(
    ("text", "words"), [("107,5\n108,9", "either column"), ("floor\n0\nwall\n1", "no name")]
)
def test_numbers_that_could_be_labels_or_names_are_refused(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        read_classes(put(tmp_path / "classes.txt", text))


@pytest.mark.parametrize("text", ["107,0\n108,1\n109,2", "0,107\n1,108\n2,109"])
def test_part_numbers_are_the_names_on_either_side_of_their_labels(text, tmp_path):
    (path := tmp_path / "classes.txt").write_text(text)
    assert read_names(path) == list(read_classes(path).values()) == ["107", "108", "109"]


@pytest.mark.parametrize("read", [read_names, read_classes])
def test_a_total_cannot_swap_the_labels_and_the_part_numbers(read, tmp_path):
    (path := tmp_path / "classes.txt").write_text("0,107\n1,108\n2,109\nTotal,3")
    with pytest.raises(InputError, match="first on some lines"):
        read(path)
