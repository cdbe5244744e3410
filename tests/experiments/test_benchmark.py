"""What the benchmark compares, and not how fast it is."""

import jax
import numpy as np
import pytest
import trimesh

from tests.tiny import refused, zs3d
from zs3d_jax.experiments import benchmark, workloads


@pytest.mark.parametrize("name", ["pointnet_max", "edgeconv_max", "dgcnn_scene"])
def test_the_peer_has_the_same_parameters(name):
    torch_peer = pytest.importorskip("zs3d_jax.experiments.torch_peer")
    inputs = workloads.batch_of(name)[0][:1, :32]
    ours = jax.eval_shape(lambda: workloads.network_of(name).init(jax.random.key(0), inputs, False))["params"]
    theirs = torch_peer.network_of(
        name, workloads.VECTORS, workloads.batch_of(name)[1].max() + 1
    ).parameters()
    assert sorted(leaf.size for leaf in jax.tree.leaves(ours)) == sorted(tensor.numel() for tensor in theirs)


def test_products_are_counted_through_loops():
    per_point = 2 * np.dot([3, 64, 64, 64, 128], [64, 64, 64, 128, 1024])
    assert 1 < workloads.product_flops("pointnet_max") / (16 * 1024 * per_point) < 3


def test_the_json_has_the_contracts_keys():
    results = zs3d("benchmark", "--json", workloads="gan", peers="", seconds=0).json()
    assert results["workloads"]["gan"].keys() == {"step_ms", "compile_s", "peak_mb", "best_peer_ratio"}
    refused(zs3d("benchmark", workloads="resnet"), "pointnet_max")


def test_the_exported_peer_gives_what_pytorch_does():
    torch, _ = pytest.importorskip("torch"), pytest.importorskip("onnx")
    from zs3d_jax.experiments import torch_peer

    network, points = torch_peer.Segmenter(3).eval(), torch.rand(1, 9, 32, generator=torch.manual_seed(0))
    np.testing.assert_allclose(torch_peer.onnx_runner(network, points)(), network(points).detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "ratios", "expected"),
    [
        ("pointnet_max", {"eager": 6, "tuned": 2, "compiled": 3}, 2),
        ("pointnet_max", {"eager": 6, "tuned": 2}, None),
        ("pointnet_max", {"eager": 6, "tuned": 2, "compiled": None}, None),
        ("dgcnn_scene_inference", {"eager": 6, "tuned": 2, "compiled": 3}, None),
        ("dgcnn_scene_inference", {"eager": 6, "tuned": 2, "compiled": 3, "onnx": 0.5}, 0.5),
        ("gan", {}, None),
    ],
)
def test_the_headline_is_against_the_best_peer_and_only_if_all_ran(name, ratios, expected):
    timed = {peer: {"ratio": ratio} if ratio else {"error": "no compiler"} for peer, ratio in ratios.items()}
    assert benchmark.best_peer_ratio(name, timed) == expected


def test_a_whole_job_names_the_same_files_as_its_peer(tmp_path):
    pytest.importorskip("transformers")
    for name, solid in {"ball": trimesh.creation.icosphere(1), "box": trimesh.creation.box()}.items():
        (tmp_path / name).mkdir()
        solid.export(tmp_path / name / "one.ply")
    results = zs3d("benchmark", "--json", workloads="shapes", shapes=tmp_path, seconds=0).json()
    ours = results["workloads"]["shapes"]
    theirs = min(ours["peers"].values(), key=lambda peer: peer["step_ms"])
    assert ours["files"] == theirs["files"] == 2
    assert ours["best_peer_ratio"] == theirs["step_ms"] / ours["step_ms"]
    assert "as fast as the best peer" in benchmark.benchmark_text(results)
    refused(zs3d("benchmark", shapes=tmp_path / "nowhere"), "--shapes")
