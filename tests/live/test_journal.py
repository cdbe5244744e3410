import json

import numpy as np
import pytest

from zs3d_jax.io.errors import InputError
from zs3d_jax.live.format_1 import Choices, OldEdit, old_edits
from zs3d_jax.live.journal import FORMAT, Edit, Journal, read_journal

START = Choices(["floor", "Night Stand"], {(0, 0, 0, True): "Night Stand"})


def test_in_format_1_removing_a_name_removes_its_examples_and_the_latest_mark_of_a_place_wins():
    here, there = (1, 2, 3, True), (4, 5, 6, False)
    edits = [
        OldEdit("add", "bin, lamp"),
        OldEdit("mark", "bin", here),
        OldEdit("mark", "floor", there),
        OldEdit("mark", "lamp", here),
        OldEdit("remove", "night_stand"),
    ]
    choices = START.after(edits)
    assert choices.names == ["floor", "bin", "lamp"]
    assert list(choices.examples.items()) == [(there, "floor"), (here, "lamp")]
    assert choices.after([OldEdit("unmark", "lamp", here)]).examples == {there: "floor"}
    assert START.names == ["floor", "Night Stand"] and len(START.examples) == 1


def test_any_run_of_edits_undos_and_redos_is_read_back(tmp_path):
    random, journal, line, at = np.random.default_rng(0), Journal("scan", "0" * 16, ("floor",)), [], 0
    for step in range(60):
        move = random.integers(3)
        if move == 0 and at:
            journal, at = journal.undoing(), at - 1
        elif move == 1 and at < len(line):
            journal, at = journal.redoing(), at + 1
        else:
            line, at = (
                [*line[:at], Edit("adding", f"{step:016x}", (("", f"é\udcff{step}"),), step)],
                at + 1,
            )
            journal = journal.adding(line[-1])
        journal.write(tmp_path / "journal.json")
        journal = read_journal(tmp_path, "scan")[0]
        assert (list(journal.done), list(journal.undone)) == (line[:at], line[at:])
        assert journal.names == ["floor", *(edit.renamings[0][1] for edit in line[:at])]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("{", "damaged"),
        ([], "damaged"),
        ({"format": 1, "source": "scan", "done": [["paint", "a", []]], "undone": []}, "damaged"),
        ({"format": FORMAT + 1}, "later"),
        ({"format": FORMAT, **vars(Journal("scan", "../../notes", ()))}, "damaged"),
        ({"format": 1, "source": "another", "done": [["add", "a", []]], "undone": []}, "another input"),
    ],
)
def test_a_journal_that_does_not_fit_is_refused_and_kept(tmp_path, content, words):
    path, text = tmp_path / "journal.json", content if isinstance(content, str) else json.dumps(content)
    path.write_text(text)
    with pytest.raises(InputError, match=words):
        old_edits(tmp_path, read_journal(tmp_path, "scan")[1])
    assert path.read_text() == text
