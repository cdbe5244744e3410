"""Says in words what a score was measured on, and with what help."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from zs3d_jax.reporting.escapes import printable

Protocol = Mapping[str, Any]
NAMES_ONLY = "class names only"
GENERATED = {"scenes": "a network trained on generated rooms", "objects": "the mean of generated shapes"}


def side_information(protocol: Protocol) -> str:
    if protocol.get("other_tool"):
        return NAMES_ONLY if protocol.get("names_only") else "not known (another tool's answers)"
    if protocol.get("unseen_labels"):
        return "all labels (fully supervised, not zero-shot)"
    extras = {
        "hints": "class hints",
        "unlabelled": "unlabelled training points",
        "joint": "joint refinement over the test set",
        "pictures": "a pretrained image model",
        "generated_geometry": GENERATED.get(protocol.get("task", ""), "generated geometry"),
        "examples": "examples",
    }
    used = [words for key, words in extras.items() if protocol.get(key)]
    return " + ".join(["class names", *used]) if used else NAMES_ONLY


def describe(protocols: Sequence[Protocol]) -> str:
    """The data, split and side information of one run, or of all the runs in a table."""
    data = _distinct(f"{p['data']}{' (generated data)' * bool(p.get('generated'))}" for p in protocols)
    splits = _distinct(f"{p['split']}{' (ours)' * (p.get('split_source') == 'ours')}" for p in protocols)
    sides = "; ".join(sorted({side_information(p) for p in protocols}, reverse=True))
    caps = _distinct(str(p["max_steps"]) for p in protocols if p.get("max_steps"))
    capped = f" Capped at {caps} steps a stage: not a full run." if caps else ""
    return printable(f"Data: {data}. Split: {splits}. Side information: {sides}.{capped}")


def describe_run(protocol: Protocol) -> str:
    if protocol.get("other_tool"):
        kind = "Labels, the same for every set of names" if protocol.get("labels_only") else "Scores"
        return printable(f"{kind}: {protocol['method']}. ") + describe([protocol])
    if protocol["seed"] is None:
        return f"Method: {protocol['method']} on {protocol['task']}. " + describe([protocol])
    hints = (
        f", hints {protocol['hints_file']}" if protocol.get("hints") and protocol.get("hints_file") else ""
    )
    method = f"{protocol['method']} on {protocol['task']}, vectors {protocol['vectors']}{hints}"
    shared = ", backbone from another run" if protocol.get("shared_backbone") else ""
    shared += "".join(f", scored with {name}={value}" for name, value in protocol.get("changed", {}).items())
    return printable(f"Method: {method}, seed {protocol['seed']}{shared}. ") + describe([protocol])


def _distinct(words: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(words))
