import numpy as np
import pytest

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.figures import figure_of
from zs3d_jax.features.drawing.views import preview_of
from zs3d_jax.reporting import gallery, pages

SCRIPT = "</script><img src=x onerror=alert(1)>"
IS_PAINTED = """() => [...document.querySelectorAll('.card canvas')].filter(
    (canvas) => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)
).length === 3"""
ANSWERS = [("other", 0.02), (SCRIPT, 0.9), ("chair", 0.55), ("chair", 0.99), ("other", 0.45)]
ROWS = [
    {
        "file": f"folder/in/<b>{number}.ply",
        "label": label,
        "match": match,
        "scores": {"chair": 0.4, SCRIPT: 0.6},
    }
    for number, (label, match) in enumerate(ANSWERS)
]


@pytest.fixture(scope="module")
def preview():
    return preview_of(figure_of(Cloud(np.random.default_rng(0).normal(size=(50, 3)))))


def test_shapes_are_grouped_by_answer_with_the_doubtful_last_and_other_at_the_end(preview):
    groups = gallery.answers_view(ROWS, [preview] * 5)["groups"]
    assert [(group["name"], [card["flagged"] for card in group["cards"]]) for group in groups] == [
        ("chair", [False, True]),
        (SCRIPT, [False]),
        ("other", [False, True]),
    ]


def test_too_many_shapes_leave_the_least_sure(preview, monkeypatch):
    monkeypatch.setattr(gallery, "MAX_SHAPES", 2)
    view = gallery.answers_view(ROWS, [preview] * 5)
    assert [card["caption"] for group in view["groups"] for card in group["cards"]] == ["55%", "55%"]
    assert "2 least confident of 5" in view["note"]


def test_a_thousand_shapes_can_be_filtered_and_opened_in_a_browser(preview, tmp_path, visit):
    rows = [row | {"file": f"{row['file']}{copy or ''}"} for copy in range(200) for row in ROWS]
    pages.write_page(tmp_path / "page.html", SCRIPT, gallery.answers_view(rows, [preview] * 1000))
    page = visit((tmp_path / "page.html").as_uri())
    shown = page.locator(".card")
    assert page.title() == SCRIPT and shown.count() == 1000
    page.check("input[type=checkbox]")
    assert shown.count() == 400
    page.fill("input[type=search]", "folder")  # It is in every path, and on no card.
    assert page.inner_text(".groups") == "Nothing matches."
    page.fill("input[type=search]", "CHAIR")
    assert shown.count() == 200
    page.get_by_label("Order").select_option("By name")
    shown.first.click()
    assert page.inner_text("dialog h3") == "folder/in/<b>2.ply"
    assert page.locator("dialog .name").all_inner_texts() == [SCRIPT, "chair"]
    assert page.evaluate("document.querySelector('dialog img').naturalWidth") == 224
    assert page.get_attribute("dialog canvas[data-drawn]", "data-drawn") == str(len(preview.points))
    page.keyboard.press("ArrowRight")
    assert page.inner_text("dialog h3") == "folder/in/<b>2.ply1"

    # A run's samples have no thumbnails, so each card draws its points.
    points = np.random.default_rng(0).normal(size=(3, 70, 3))
    labels = {"truth": [0, 1, 1], "prediction": [0, 0, 1], "unseen_prediction": [1, 1, 1]}
    view = gallery.samples_view({"points": points} | labels, ["chair", SCRIPT], [False, True])
    pages.write_page(tmp_path / "samples.html", "Run", view)
    page.goto((tmp_path / "samples.html").as_uri())
    page.wait_for_function(IS_PAINTED)
    page.get_by_label("Only the 1 wrong").check()
    assert shown.count() == 1
    shown.click()
    assert "Given all names: chair." in page.inner_text("dialog .note")
