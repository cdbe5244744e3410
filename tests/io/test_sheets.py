import pytest

from tests.layouts import put
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.sheets import NAME_HEADINGS, read_sheet

COLUMNS = {"x": (), "y": (), "name": NAME_HEADINGS, "spread": ()}


def read(tmp_path, text):
    sheet = read_sheet(put(tmp_path / "a.csv", text), COLUMNS, required=["x", "y", "name"])
    return [(row.number("x"), row.number("y"), row.text("name"), row.number("spread")) for row in sheet.rows]


@pytest.mark.parametrize(
    "text",
    [
        "x,y,name\n5648349.8950351,1.234,coffee table\n",
        "Clicks\n\nClass;Y;X;notes\ncoffee table;1,234;5648349,8950351;a, b\n",
        "x;y;name\n5648349.8950351;1.234;coffee table\n",
        'x y name\n5648349.8950351 1.234 "coffee table"\n',
        "| x | y | name |\n|---|---|---|\n| 5648349.8950351 | 1.234 | coffee table |\n",
    ],
)
def test_text_and_numbers_are_found_by_heading_with_all_their_digits(tmp_path, text):
    assert read(tmp_path, text) == [(5648349.8950351, 1.234, "coffee table", None)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,name\n1,a", "no header row.*x, y, name"),
        ("x,y,name\n1,,a", r"row 2 \('a'\): the y is missing"),
        ("x,y,name\n1,two,a", "y is 'two'"),
        ("x y name\n1 2 coffee table", "more numbers or cells"),
    ],
)
def test_a_fault_is_named_with_its_row(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize("cell", ["#REF!", "#DIV/0!", "#VALUE!", "#NAME?"])
def test_a_spreadsheet_error_at_the_start_of_a_row_is_not_taken_for_a_comment(tmp_path, cell):
    sheet = read_sheet(
        put(tmp_path / "a.csv", f"x,y,name\n# a note\n{cell},2,door\n"), COLUMNS, required=["x"]
    )
    with pytest.raises(InputError, match="door"):
        [row.number("x") for row in sheet.rows]
