import csv
import io

import numpy as np
import pytest

from tests.reporting.made_up import AWKWARD, results
from zs3d_jax.reporting.palette import OTHER, class_colours, perceived
from zs3d_jax.reporting.run_tables import chance
from zs3d_jax.reporting.shape_tables import predictions_csv
from zs3d_jax.reporting.text import predictions_text, results_text


def words(text):
    return [line.split() for line in text.splitlines()]


def test_scores_stand_beside_chance_under_their_protocol():
    text = results_text(results(right=70, generated=True, split_source="ours", max_steps=2, hints=True))
    assert ["unseen", "their", "own", "70.0", "50.0", "70.0", "50.0"] in words(text)
    assert ["harmonic", "mean", "all", "70.0", "20.0"] in words(text)
    for phrase in ("generated data", "modelnet10 (ours)", "Capped at 2 steps", "class names + class hints"):
        assert phrase in text
    assert not any(phrase in results_text(results()) for phrase in ("generated", "ours", "Capped", "IoU"))


def test_a_supervised_run_has_no_unseen_class():
    text = results_text(results(method="supervised") | {"all": {"top1": 91.0}})
    assert "not zero-shot" in text and "unseen" not in text
    assert ["all", "all", "91.0", "20.0"] in words(text)


def test_chance_iou_is_that_of_a_uniform_guess():
    guess = chance(results("scenes"))["generalized"]
    # Of a class's 100 points 20 are hit, and each other class or clutter adds 20 false ones.
    assert guess["hiou"] == pytest.approx(100 * 20 / 180)
    assert guess["hiou_strict"] == pytest.approx(100 * 20 / 200)


def test_csv_has_no_formula():
    scores = dict.fromkeys([*AWKWARD, 'x,"y"'], 0.125)
    header, row = csv.reader(
        io.StringIO(predictions_csv([{"file": "@a.off", "label": "=1+1", "scores": scores}]))
    )
    assert header == ["file", "label", AWKWARD[0], "'=1+1", *AWKWARD[2:], 'x,"y"', "status", "reason"]
    assert row == ["'@a.off", "'=1+1", *["0.125"] * 6, "", ""]


def test_no_name_doubles_a_heading_of_the_csv():
    names = ["file", "Label", "match", "status", "status_score", "reason", "chair"]
    row = {"file": "a", "label": "file", "scores": dict.fromkeys(names, 0.5), "match": 1, "status": "ok"}
    header, cells = csv.reader(io.StringIO(predictions_csv([row], with_match=True)))
    assert len(set(map(str.lower, header))) == len(header) == 12
    assert [cell for name, cell in zip(header, cells, strict=True) if name in row] == ["a", "file", "1", "ok"]
    assert {"file_score", "status_score", "chair"} <= set(header)


def test_terminal_gets_no_control_character():
    scores = {"low": 0.1, "[red]\x1b[2J": 0.6, "next": 0.3}
    text = predictions_text([{"file": "a\n\udcff.off", "label": "[red]\x1b[2J", "scores": scores}])
    assert words(text)[1] == [r"a\n\udcff.off", r"[red]\x1b[2J", "60.0%", "next", "30.0%,", "low", "10.0%"]


def test_colours_are_distinct_and_stable():
    assert perceived(np.array([255, 0, 0])) == pytest.approx(
        [0.628 / 2, 0.225, 0.126], abs=0.002
    )  # as published
    colours = perceived(np.vstack([class_colours(48), OTHER]))
    assert np.linalg.norm(colours[:, None] - colours, axis=2)[np.triu_indices(49, 1)].min() > 0.06
    np.testing.assert_array_equal(class_colours(2000)[:20], class_colours(20))
