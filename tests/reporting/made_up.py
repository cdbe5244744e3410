"""Run and sweep folders with made-up scores."""

import io

import numpy as np

from zs3d_jax.evaluation import metrics
from zs3d_jax.runtime.workdir import Workdir
from zs3d_jax.semantics.lexicon import Lexicon
from zs3d_jax.semantics.word_table import WordTable

AWKWARD = ["<script>alert(1)</script>", "=1+1", "a|b", "50%_$x$", r"_$\bad{$"]
NAMES = ["bench", "lamp", "stool", "desk", "sofa"]


def results(task="objects", names=NAMES, unseen=2, right=50, **protocol):
    """Each class has 100 items, of which `right` are right in every setting. Scenes have clutter too."""
    count, seen = len(names), len(names) - unseen
    truth = np.repeat(np.arange(-(task == "scenes"), count), 100)
    wrong = np.arange(len(truth)) % 100 >= right

    def guess(start, stop):
        return start + (truth - start + wrong) % (stop - start)

    guesses = metrics.Predictions(guess(0, seen), guess(seen, count), guess(0, count))
    matrices = metrics.confusions(truth, guesses, count)
    scores = metrics.summarise(matrices, list(names), seen, matrices if task == "scenes" else None)
    defaults = {"task": task, "method": "conse", "data": "some data", "generated": False, "vectors": "glove"}
    defaults |= {"split": "modelnet10", "split_source": "a paper", "seed": 0, "max_steps": 0}
    flags = dict.fromkeys(["hints", "hints_file", "unlabelled", "joint", "shared_backbone"], False)
    flags["unseen_labels"] = protocol.get("method") == "supervised"
    return scores | {"protocol": defaults | flags | protocol}


def write_run(path, scores, samples=None, **config):
    workdir = Workdir.at(path)
    words = ["".join(letters) for letters in zip("abcdefgh" * 8, np.repeat(list("stuvwxyz"), 8), strict=True)]
    classes = [{"label": name, "words": word} for name, word in zip(scores["per_class"], words, strict=False)]
    split = {"seen": classes[:-2], "unseen": classes[-2:]}
    workdir.write_json(
        "run.json", {"format": 1, "config": {"synthetic_unseen": 20000, **config}, "split": split}
    )
    workdir.write_json("results.json", scores)
    workdir.write_json("history/backbone.json", [{"step": step, "loss": 1 / step} for step in range(1, 9)])
    vectors = np.random.default_rng(0).normal(size=(len(words), 4)).astype(np.float32)
    workdir.write(
        "vectors.npz", Lexicon((WordTable("w", words, vectors, np.zeros(0, np.uint32)),)).to_bytes()
    )
    if samples:
        archive = io.BytesIO()
        np.savez(archive, **samples)
        workdir.write("samples.npz", archive.getvalue())
    return workdir


def add_cell(sweep, grid, settings, seed=0, size="cpu", samples=None, extra=(), **arguments):
    sweep.mkdir(exist_ok=True)
    (sweep / f"{grid}.grid").touch()
    protocol = {key: settings[key] for key in ("method", "split", "vectors") if key in settings}
    scores = results(grid.split("_")[0], seed=seed, **protocol, **arguments) | dict(extra)
    workdir = write_run(sweep / f"cell{len(list(sweep.iterdir()))}", scores, samples)
    workdir.write_json("cell.json", {"settings": settings, "seed": seed, "size": size})
    return workdir


def box_room(count=3000):
    """Samples of a closed 4 x 3 x 2.5 m box: ceiling 0, floor 1, walls 2, and a level board 3 inside."""
    rng = np.random.default_rng(0)
    unit, face = rng.random((count, 3)), rng.integers(7, size=count)
    for index in range(6):
        unit[face == index, index // 2] = index % 2
    unit[face == 6] = unit[face == 6] * [0.3, 0.3, 0] + 0.35
    truth = np.array([2, 2, 2, 2, 1, 0, 3])[face]
    rgb = (255 * unit).astype(np.uint8)
    return {"name": "box", "xyz": unit * [4, 3, 2.5], "rgb": rgb, "truth": truth, "prediction": truth}
