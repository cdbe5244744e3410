"""Each method's scores for a point, from the backbone's features, for a given set of new names."""

from typing import Any

import numpy as np
from jax import Array

from zs3d_jax.io.errors import InputError
from zs3d_jax.queries import Query
from zs3d_jax.runs import Run
from zs3d_jax.scenes.backbone import Points
from zs3d_jax.scenes.classifier import Classifier, fit_classifiers
from zs3d_jax.scenes.config import SceneConfig
from zs3d_jax.scenes.reading import Head
from zs3d_jax.scenes.reference import Reference
from zs3d_jax.scenes.unlabelled import none_logit


def head_of(run: Run[SceneConfig], variables: Any, query: Query, seen_count: int) -> tuple[Head, Any]:
    """The head and its parameters. The papers' heads give logits for `seen`, `unseen` and `all` names."""
    head, parameters = _method_head(run, variables, query, seen_count)
    if not run.config.use_unlabelled:
        return head, parameters

    def with_none(both: Any, points: Points) -> dict[str, Array]:
        return head(both[0], points._replace(logits=points.logits[..., :-1])) | {
            "none": none_logit(points.logits, both[1])
        }

    return with_none, (parameters, run.final("labelled")["shares"])


def _method_head(run: Run[SceneConfig], variables: Any, query: Query, seen_count: int) -> tuple[Head, Any]:
    config, new = run.config, query.vectors[seen_count:]

    def sides(scores: Array) -> dict[str, Array]:
        return {"seen": scores[..., :seen_count], "unseen": scores[..., seen_count:], "all": scores}

    def pfnet(fitted: Any, points: Points) -> dict[str, Any]:
        features = (points.features(config.features) - fitted["mean"]) / fitted["spread"]
        return {
            "seen": points.logits,
            "unseen": Classifier(len(new)).apply(fitted["unseen"], features),
            "all": Classifier(seen_count + len(new)).apply(fitted["all"], features),
        }

    if config.method == "calibrated":
        return Reference.read, Reference.restore(run.final("reference"))
    if config.method == "supervised" and query.is_new.any():
        name = query.labels[np.flatnonzero(query.is_new)[0]]
        raise InputError(
            f"A supervised run cannot take a new name such as {name!r}. Train with another --method."
        )
    if not query.is_new.any():
        return (lambda order, points: sides(points.logits[..., order])), query.known
    if config.method == "baseline":
        words = variables["params"]["projection"] @ query.vectors.T
        return (lambda words, points: sides(points.last @ words)), words
    generator = run.final("gan")["generator"]["params"]
    return pfnet, run.final("scale") | fit_classifiers(config, generator, run.known_vectors, new)
