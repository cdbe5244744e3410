"""What the benchmark compares, and not how fast it is."""

import jax
import numpy as np
import pytest

from tests.tiny import refused, zs3d
from zs3d_jax.experiments import workloads


@pytest.mark.parametrize("name", ["pointnet_max", "edgeconv_max", "dgcnn_scene"])
def test_the_peer_has_the_same_parameters(name):
    pytest.importorskip("torch")
    inputs = workloads.batch_of(name)[0][:1, :32]
    ours = jax.eval_shape(lambda: workloads.network_of(name).init(jax.random.key(0), inputs, False))["params"]
    theirs = workloads.peer_network(name).parameters()
    assert sorted(leaf.size for leaf in jax.tree.leaves(ours)) == sorted(tensor.numel() for tensor in theirs)


def test_products_are_counted_through_loops():
    per_point = 2 * np.dot([3, 64, 64, 64, 128], [64, 64, 64, 128, 1024])
    assert 1 < workloads.product_flops("pointnet_max") / (16 * 1024 * per_point) < 3


def test_the_json_has_the_contracts_keys():
    results = zs3d("benchmark", "--json", workloads="gan", peers="", seconds=0).json()
    assert results["workloads"]["gan"].keys() == {"step_ms", "compile_s", "peak_mb"}
    refused(zs3d("benchmark", workloads="resnet"), "pointnet_max")
