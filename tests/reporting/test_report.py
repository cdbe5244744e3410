import base64
import csv
import html
import io
import json
import re

import numpy as np
import pytest
from markdown_it import MarkdownIt

from tests.reporting.made_up import AWKWARD, add_cell, box_room, results, write_run
from zs3d_jax.evaluation import metrics
from zs3d_jax.io.errors import InputError
from zs3d_jax.reporting import published
from zs3d_jax.reporting.report import write_report
from zs3d_jax.reporting.sweep_report import GRIDS
from zs3d_jax.runs.record import read_samples

CONSE = {"method": "conse", "encoder": "pointnet", "pooling": "max", "vectors": "word2vec"}
PFNET = {"method": "pfnet", "split": "s3dis_10_2", "vectors": "word2vec"}


def report(folder, ending):
    out = folder.parent / f"out{ending}"
    write_report(folder, out)
    return out.read_text(encoding="utf-8")


def scores(folder):
    rows = csv.DictReader(report(folder, ".csv").splitlines())
    return {(row["table"], row["row"], row["column"]): row for row in rows}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "folder"


def test_a_run_keeps_awkward_names_as_text_in_every_format(folder):
    write_run(folder, results("scenes", AWKWARD, generated=True, data="<b>x"), box_room())
    page = report(folder, ".html")
    assert AWKWARD[0] not in page and "<b>x" not in page and html.escape(AWKWARD[0]) in page
    assert "generated data" in page and "Sample predictions" in page
    bars, confusion, training = (
        base64.b64decode(x).decode() for x in re.findall(r'<img src="[^,]*,(.*?)"', page)
    )
    assert all(html.escape(name) in bars and html.escape(name) in confusion for name in AWKWARD)
    assert "backbone: loss" in training
    rendered = MarkdownIt().enable("table").render(report(folder, ".md"))
    assert all(f"<td>{html.escape(name)}</td>" in rendered for name in AWKWARD)
    latex = report(folder, ".tex")
    assert r"50\%\_\$x\$ & unseen" in latex and r"\_\$\textbackslash{}bad\{\$" in latex
    assert scores(folder)["Each class", "'=1+1 / seen", "test items"]["mean"] == "100"


def test_sample_shapes_show_truth_and_both_predictions(folder):
    points = np.random.default_rng(0).random((2, 9, 3))
    write_run(
        folder,
        results(),
        {"points": points, "truth": [0, 4], "prediction": [0, 1], "unseen_prediction": [3, 3]},
    )
    groups = json.loads(re.search(r'id="view">(.*?)</script>', report(folder, ".html"))[1])["groups"]
    assert [
        (group["name"], card["flagged"], card["note"]) for group in groups for card in group["cards"]
    ] == [
        (
            "sofa (unseen)",
            True,
            "Truth: sofa (unseen). Given all names: lamp. Given unseen names only: desk.",
        ),
        ("bench", False, "Truth: bench. Given all names: bench."),
    ]


def test_table_1_has_mean_spread_paper_chance_and_blanks(folder):
    for seed, right in enumerate((20, 30, 40)):
        workdir = add_cell(folder, "objects_table1", CONSE, seed, right=right)
    workdir.write_json("results.shrec11.json", results(right=7, split="shrec11"))
    text = report(folder, ".md")
    assert "| PointNet + max |  | 23.1 | 30.0 ± 10.0 | 27.0 |  | 14.8 |  | 19.4 | 3 |" in text
    assert "| EdgeConv + NetVLAD |  | 9.4 |  | 14.6 |  | 12.7 |  | 18.5 |  |" in text
    assert "| chance |  |  | 50.0 |" in text
    assert "| PointNet + max |  | 7.0 |  |  | 1 |" in text and "not comparable" in text
    images = re.findall(r"\]\((.*)\)", text)
    assert len(images) == 2 and all((folder.parent / name).read_bytes()[1:4] == b"PNG" for name in images)
    assert sum(bool(row["published"]) for row in scores(folder).values()) == 16


def test_seed_counts_go_in_the_cells_when_they_differ(folder):
    add_cell(folder, "objects_table2", CONSE | {"method": "supervised"}, extra={"all": {"top1": 88.0}})
    for seed in (0, 1):
        add_cell(folder, "objects_table2", CONSE, seed)
    assert "| PointNet + max | 88.0 (n=1) | 89.2 |  | 89.5 | 50.0 ± 0.0 (n=2) | 87.4 |" in report(
        folder, ".md"
    )


def test_the_t_curve_is_in_numerical_order(folder):
    add_cell(folder, "objects_top_t", CONSE, extra={"top_t": {"10": 12.0, "5": 11.0}})
    latex = report(folder, ".tex")
    assert "network & T=5 & T=10 & seeds" in latex and "PointNet + max & 11.0 & 12.0 & 1" in latex
    assert (folder.parent / re.search(r"includegraphics.*\{(.*)\}", latex)[1]).exists()


def test_scene_variants_stay_apart(folder):
    add_cell(folder, "scenes_s3dis", PFNET, right=60, split_source="ours", samples=box_room())
    add_cell(folder, "scenes_s3dis", PFNET | {"method": "supervised"}, right=90)
    add_cell(folder, "scenes_regularizer", PFNET | {"beta": 0}, right=40)
    add_cell(folder, "scenes_vectors", PFNET | {"vectors": "glove"}, right=30)
    add_cell(folder, "scenes_synthetic_count", PFNET | {"synthetic_unseen": 100}, right=20)
    balanced = add_cell(folder, "scenes_s3dis", PFNET, 1, right=60)
    balanced.write_json("run.json", {"format": 2, "config": {"synthetic_unseen": 0}})
    add_cell(folder, "scenes_scannet", PFNET | {"split": "scannet_16_3"}, right=10)
    table = scores(folder)
    hacc = {
        (title[8:15], row): (r["mean"], r["published"]) for (title, row, c), r in table.items() if c == "HACC"
    }
    assert {key: pair for key, pair in hacc.items() if pair[0]} == {
        ("Table 1", "10/2 / supervised"): ("90", "64.7"),
        ("Table 1", "10/2 / PFNet"): ("60", "53.9"),
        ("Table 2", "10/2 / without"): ("40", "51.2"),
        ("Table 2", "10/2 / with"): ("60", "53.9"),
        ("Table 3", "16/3 / PFNet"): ("10", "33.1"),
        ("Table 4", "10/2 / PFNet, word2vec"): ("60", "53.9"),
        ("Table 4", "10/2 / PFNet, glove"): ("30", "52.5"),
        ("Figure ", "100"): ("20", ""),
        ("Figure ", "20,000"): ("60", ""),
        ("Figure ", "balanced on held-out classes"): ("60", ""),
    }
    assert ("Scenes, Table 1: S3DIS", "10/2 / supervised", "Z mACC") not in table
    assert all("splits are ours" in row["note"] for row in table.values())
    assert report(folder, ".html").count("<img") == 2


def test_protocols_never_share_a_table(folder):
    ours = {"method": "calibrated", "vectors": "minilm"}
    add_cell(folder, "objects_best", ours, right=30)
    add_cell(folder, "objects_best", ours | {"method": "genz"}, right=25)
    add_cell(folder, "objects_best", ours | {"hints": "modelnet40"}, right=60, hints=True)
    add_cell(folder, "scenes_best", ours | {"split": "s3dis_3dgenz"}, right=20)
    add_cell(folder, "scenes_best", ours | {"split": "s3dis_3dgenz", "use_unlabelled": True}, unlabelled=True)
    _, names, hints, scene_names, unlabelled = report(folder, ".md").split("### ")
    assert "| 30.0 |" in names and "| 36.8 | 41.3 |" in names and "60.0" not in names
    assert "| 3DGenZ, as built here, minilm | 25.0 |" in names
    assert "| 60.0 |" in hints and "36.8" not in hints
    assert "| 20.4 |" in scene_names and "strict HIoU" in unlabelled and "20.4" not in unlabelled


def test_sizes_and_caps_are_not_averaged(folder):
    add_cell(folder, "objects_table2", CONSE, right=10, max_steps=2)
    add_cell(folder, "objects_table2", CONSE, right=80, size="paper")
    means = {title.split("(")[1]: row["mean"] for (title, _, _), row in scores(folder).items() if row["mean"]}
    assert means == {"cpu size, 2 steps)": "10", "paper size)": "80"}


def test_every_grid_reports_before_any_cell_has_finished(folder):
    folder.mkdir()
    for grid in GRIDS:
        (folder / f"{grid}.grid").touch()
    assert report(folder, ".md").count("No cell of this table has been run") == len(GRIDS)


def test_published_harmonic_means_agree_with_their_parts():
    for rows in published.SCENES.values():
        for row in rows.values():
            assert row[2] == pytest.approx(metrics.harmonic(*row[3:5]), abs=0.3)
            assert row[5] == pytest.approx(metrics.harmonic(*row[6:8]), abs=0.5)


def test_bad_input_is_refused_and_nothing_is_written(folder, tmp_path):
    def refused(message, runs=folder, out="out.html"):
        with pytest.raises(InputError, match=message):
            write_report(runs, tmp_path / out)

    refused("not a folder")
    refused("neither a run", tmp_path)
    hints = tmp_path / "hints.csv"
    hints.write_text("kept")
    write_run(folder, results(), hints=str(hints))
    refused("End --out in", out="out.pdf")
    refused("is an input", out="hints.csv")
    refused("Cannot write", out="hints.csv/out.md")
    np.savez(folder / "samples.npz", truth=np.array([{}]))
    refused("samples.npz is damaged")
    (folder / "results.json").write_text("{}")
    refused("damaged")
    (folder / "results.json").unlink()
    refused("no results.json")
    assert hints.read_text() == "kept" and {path.name for path in tmp_path.iterdir()} == {
        "folder",
        "hints.csv",
    }


def test_samples_with_any_damaged_byte_are_refused_or_read_right(folder):
    workdir, archive = write_run(folder, results()), io.BytesIO()
    np.savez_compressed(archive, truth=np.arange(50))
    for place in range(len(archive.getvalue())):
        content = bytearray(archive.getvalue())
        content[place] ^= 0x25
        (folder / "samples.npz").write_bytes(content)
        try:
            assert [values.tolist() for values in read_samples(workdir).values()] == [list(range(50))]
        except InputError as error:
            assert "samples.npz is damaged" in str(error)


def test_a_users_method_is_reported_on_each_unseen_dataset(tmp_path):
    cell = add_cell(tmp_path / "sweep", "objects_table1", {"method": "mine:Nearest"}, right=50)
    cell.write_json("results.mcgill.json", results(method="mine:Nearest", split="mcgill", right=37))
    own, other = (part for part in report(tmp_path / "sweep", ".md").split("Methods on ")[1:])
    assert own.startswith("modelnet10") and re.search(r"mine:Nearest\s*\|\s*50\.0", own)
    assert other.startswith("mcgill") and re.search(r"mine:Nearest\s*\|\s*37\.0", other)
