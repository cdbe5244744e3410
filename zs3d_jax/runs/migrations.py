"""Reads what formats 1 and 2 stored as today's format. Nothing in the folder is rewritten.

A format-1 run that has been resumed holds stages of both formats, so a stage is known by its content.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from zs3d_jax.runtime.loop import Stages

Tree = dict[str, Any]
# Format 1 kept two columns of familiarity, the opposite of novelty, with no names.
MEASURES = {"objects": ("mean", "logit"), "scenes": ("features", "geometry")}
# The lower limit that format 1 put on a hint's evidence, and did not store.
MIN_HINT = {"objects": {}, "scenes": {"hints": -0.25}}
# What formats 1 and 2 kept of a fold of our method. A shape's logits were this multiple of its cosines.
COSINE_EVIDENCE, SEEN_SCALE = {"held", "truth", "right", "novelty", "products", "gram", "hints"}, 20.0
# Defaults that a task or a method once had. A stored run that took them resumes without their flags.
FORMER_DEFAULTS: dict[str, Tree] = {
    "objects": {"narrow": 1},
    "calibrated": {"room_centring": 0.0},
    "pfnet": {"classifier_learning_rate": 0.003, "synthetic_unseen": 20000, "centre_vectors": False},
}


def former_defaults(record: Tree) -> Tree:
    """Those among a stored run's settings."""
    config = record.get("config", {})
    task, method = record.get("task", ""), config.get("method", "")
    former = FORMER_DEFAULTS.get(task, {}) | FORMER_DEFAULTS.get(method, {})
    return {name: value for name, value in former.items() if config.get(name) == value}


def record(saved: Tree) -> Tree:
    if saved["format"] < 3 and "data" in saved:  # Nothing was kept of the data's own files.
        saved = saved | {"data": saved["data"] | {"source": None, "room_digests": []}}
    if saved.get("task") == "scenes" and saved.get("config", {}).get("method") == "calibrated":
        saved = saved | {"config": {"room_centring": 0.0} | saved["config"]}  # It was calibrated without any.
    if saved.get("config", {}).get("method") == "pfnet":
        saved = saved | {"config": {"centre_vectors": False} | saved["config"]}
    if saved["format"] > 1:
        return saved
    # Format 1 stored every method's settings; a method reads only its own.
    config = saved.get("config", {}) | {"task": saved.get("task")}
    if config.get("method") == "pfnet":
        # It had no validation folds, and a preset may now set their length.
        config.pop("rehearsal_steps", None)
    # `m` was the default, and said nothing of the data.
    return saved | {"config": config | {"units": "" if config.get("units", "m") == "m" else config["units"]}}


def results(saved: Tree) -> Tree:
    protocol = saved["protocol"]
    return saved | {"protocol": {"unseen_labels": protocol["method"] == "supervised"} | protocol}


@dataclasses.dataclass(frozen=True)
class MigratedStages(Stages):
    task: str = ""

    def final(self, name: str) -> Tree:
        return self._migrated(name, super().final(name))

    def once(self, name: str, compute: Callable[[], Any]) -> Tree:
        return self._migrated(name, super().once(name, compute))

    def _migrated(self, name: str, state: Tree) -> Tree:
        measures = MEASURES[self.task]
        if name == "reference" and state.keys() in ({"space", "usual"}, {"features", "geometry"}):
            state = _seen_classes(state, measures)
        if name == "reference" and state.keys() == {"space", "modes", "usual"}:
            return state | {"plain": {}}  # It names things by its backbone alone.
        if name == "calibration" and "least_name" in state:
            return _calibration(state, measures, MIN_HINT[self.task])
        if name.endswith("_evidence") and "familiarity" in state:
            state = dict(state)
            state["novelty"] = dict(zip(measures, -state.pop("familiarity").T, strict=True))
        if name.endswith("_evidence") and state.keys() == COSINE_EVIDENCE:
            logits = SEEN_SCALE * state["products"] / np.sqrt(np.diag(state["gram"]) + 1e-12)
            return state | {"logits": logits, "reach": 0.0}
        return state


def _seen_classes(state: Tree, measures: tuple[str, str]) -> Tree:
    if "space" in state:
        space, modes, usual = state["space"], {}, state["usual"].T
    else:
        modes = {name: {k: v for k, v in state[name].items() if k != "usual"} for name in measures}
        space, usual = modes["features"]["space"], [state[name]["usual"] for name in measures]
    flipped = {name: one * np.array([-1, 1], np.float32) for name, one in zip(measures, usual, strict=True)}
    return {"space": space, "modes": modes, "usual": flipped}


def _calibration(state: Tree, measures: tuple[str, str], least: Tree) -> Tree:
    """Row 0 of each table was for names alone, and row 1 for names with hints."""
    naming, gate = state["naming"], {"hints": state["gate"][1, 2]}
    for suffix, (first, second, _, bias) in zip(("", "_with_hints"), state["gate"], strict=True):
        gate |= {measures[0] + suffix: -first, measures[1] + suffix: -second, "bias" + suffix: bias}
    return {
        "naming": {"words": naming[0, 0], "words_with_hints": naming[1, 0], "hints": naming[1, 1]},
        "gate": gate,
        "least": least | {"words": state["least_name"]},
    }
