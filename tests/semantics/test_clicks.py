import numpy as np
import pytest

from zs3d_jax.io.errors import InputError
from zs3d_jax.semantics.clicks import MAX_CLICKS, Click, read_clicks

CLICKS = [Click(500000.125, -2.5, 0.75, "Büro chair"), Click(1, 2, 3, "wall", spread=False)]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("x,y,z,name,spread\n500000.125,-2.5,0.75,Büro chair,\n1,2,3,wall,0\n", "utf-8"),
        ("Class;X;Y;Z;Spread\r\nBüro chair;500000,125;-2,5;0,75;TRUE\r\nwall;1;2;3;FALSE\r\n", "utf-8-sig"),
        ('x\ty\tz\tlabel\tspread\n500000.125\t-2.5\t.75\t"Büro chair"\t1.0\n\n1\t2\t3\twall\tno\n', "utf-16"),
    ],
)
def test_a_file_as_people_save_it(tmp_path, text, encoding):
    (tmp_path / "clicks.csv").write_bytes(text.encode(encoding))
    assert read_clicks(tmp_path / "clicks.csv") == CLICKS


def test_rows_in_python():
    assert read_clicks(CLICKS) == read_clicks(
        [(*np.array(CLICKS[0][:3]), CLICKS[0].name), [1, 2, 3, "wall", 0]]
    )
    assert read_clicks(CLICKS) == CLICKS and read_clicks(None) == read_clicks("") == read_clicks([]) == []


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ([(1, 2, "wall")], "Give .x, y, z, name"),
        ((1, 2, 3, "wall"), "Give .x, y, z, name"),
        ([(1, np.nan, 3, "wall")], "y is 'nan'"),
        ([(1, "1e999", 3, "wall")], "y is '1e999'"),
        ([(1, 2, 3, " ")], "name is missing"),
        ([(1, 2, 3, "\x1b[31mwall")], "control character"),
        ([(1, 2, 3, "wall", 0.5)], "spread is '0.5'"),
        ([(1, 2, 3, "wall")] * (MAX_CLICKS + 1), "zs3d train"),
        ("no_such_file.csv", "not a file"),
    ],
)
def test_a_bad_click_is_refused(given, words):
    with pytest.raises(InputError, match=words):
        read_clicks(given)
