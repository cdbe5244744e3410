import importlib
from contextlib import nullcontext

import pytest

from zs3d_jax.experiments.fitting.training import refit_network
from zs3d_jax.io import code_digest

NETWORKS = {
    "buildings": "data.upright.networks",
    "openings": "building.elevations",
    "clicks": "evidence.clicks",
}


@pytest.mark.parametrize("part", NETWORKS)
def test_a_network_s_checkpoints_are_found_again_after_it_and_the_later_ones_are_written(
    part, tmp_path, monkeypatch
):
    files = [importlib.import_module(f"zs3d_jax.{module}").WEIGHTS for module in NETWORKS.values()]
    own, computed, written = list(NETWORKS).index(part), [], {}
    read = type(tmp_path).read_bytes
    monkeypatch.setattr(type(tmp_path), "read_bytes", lambda path: written.get(path) or read(path))
    monkeypatch.setattr(
        "zs3d_jax.experiments.fitting.training.atomic_path", lambda _: nullcontext(tmp_path / "out")
    )
    monkeypatch.setattr("zs3d_jax.experiments.fitting.training.split_cpu", lambda: None)
    monkeypatch.setattr(code_digest, "_sources_digest", code_digest._sources_digest.__wrapped__)

    def fit(stages):
        stages.once("examples", lambda: computed.append(1) or {"seed": 0})
        return b"weights"

    fit.__module__ = f"zs3d_jax.experiments.fitting.{part}"
    for changed, fits in [([], 1), (files[own:], 1), (files[:1], 1 + (own > 0))]:
        written.update(dict.fromkeys(changed, b"refitted"))
        refit_network(fit, files[own], str(tmp_path / "checkpoints"))
        assert len(computed) == fits
