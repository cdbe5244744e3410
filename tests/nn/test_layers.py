"""Each fast layer against its textbook form: values, gradients and running statistics."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from zs3d_jax.features.shape_network import ShapeNetwork, ShapeSettings
from zs3d_jax.nn.edge_conv import EdgeConv
from zs3d_jax.nn.encoders import Dgcnn
from zs3d_jax.nn.neighbours import knn
from zs3d_jax.nn.pointwise import LocalGlobalLayer, SharedLayer
from zs3d_jax.nn.pooling import MaxPooling, NetVlad

RANDOM = np.random.default_rng(0)
CLOUDS = RANDOM.normal(1, 1, (3, 280, 5)).astype(np.float32)
REPEATED = np.arange(320) % 280  # Duplicate points tie in every maximum. 320 points make two tiles.
NEIGHBOURS = RANDOM.integers(320, size=(3, 320, 4)).astype(np.int32)


class Textbook:
    def __init__(self, stats, train):
        self.stats, self.train, self.updated = stats, train, {}

    def norm(self, y, params, *path):
        old = self.stats[path[0]][path[1]] if len(path) == 2 else self.stats[path[0]]
        rows = y.reshape(-1, y.shape[-1])
        batch = {"mean": rows.mean(0), "variance": rows.var(0)}
        self.updated[path] = {name: 0.9 * old[name] + 0.1 * batch[name] for name in batch}
        used = batch if self.train else old
        return (y - used["mean"]) / jnp.sqrt(used["variance"] + 1e-5) * params["gain"] + params["bias"]

    def shared(self, p, x, slope=0.2, *path):
        return jax.nn.leaky_relu(self.norm(x @ p["kernel"], p["norm"], *path, "norm"), slope)

    def local_global(self, p, x):
        return self.shared(
            p, jnp.concatenate([x, jnp.broadcast_to(x.mean(1, keepdims=True) ** 2, x.shape)], -1)
        )

    def max_pooling(self, p, x):
        return self.shared(p, x).max(1)

    def net_vlad(self, p, x):
        x = self.shared(p["embed"], x, 0.0, "embed")
        assignment = jax.nn.softmax(self.norm(x @ p["kernel"], p["norm"], "norm"))
        sums = (assignment[..., None] * (x[:, :, None] - p["means"])).sum(1)
        flat = (sums / jnp.linalg.norm(sums, axis=-1, keepdims=True)).reshape(len(x), -1)
        return flat / jnp.linalg.norm(flat, axis=-1, keepdims=True)

    def edge_conv(self, p, x):
        others = jax.vmap(lambda cloud, index: cloud[index])(x, NEIGHBOURS)
        centres = jnp.broadcast_to(x[:, :, None], others.shape)
        y = jnp.concatenate([centres, others - centres], -1)
        for i in range(len(p) // 2):
            y = jax.nn.leaky_relu(self.norm(y @ p[f"kernel{i}"], p[f"norm{i}"], f"norm{i}"), 0.2)
        return y.max(2)


CASES = {
    "widening": (SharedLayer(8, 0.2), Textbook.shared, lambda x: ()),
    "narrowing": (SharedLayer(3, 0.2), Textbook.shared, lambda x: ()),
    "local_global": (LocalGlobalLayer(8, 0.2), Textbook.local_global, lambda x: (x.mean(1) ** 2,)),
    "max_pooling": (MaxPooling(8, 0.2), Textbook.max_pooling, lambda x: ()),
    "net_vlad": (NetVlad(6, 4), Textbook.net_vlad, lambda x: ()),
    **{
        f"edge_conv{n}": (EdgeConv((8, 6, 7)[:n], 0.2), Textbook.edge_conv, lambda x: (NEIGHBOURS,))
        for n in (1, 2, 3)
    },
}


def assert_close(ours, theirs):
    for mine, other in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        np.testing.assert_allclose(mine, other, atol=1e-3 * np.abs(other).max() + 1e-5)


@pytest.mark.parametrize("case", CASES)
def test_a_fast_layer_equals_its_textbook_form(case):
    layer, textbook, more = CASES[case]
    random, x = np.random.default_rng(1), CLOUDS[:, REPEATED]
    shapes = jax.eval_shape(lambda: layer.init(jax.random.key(0), x, *more(x), False))
    # Normal gains are negative half of the time, which turns a maximum into a minimum.
    params = jax.tree.map(lambda s: random.normal(size=s.shape).astype("f"), shapes["params"])
    stats = jax.tree.map(lambda s: random.uniform(0.5, 2, s.shape).astype("f"), shapes["batch_stats"])

    def fast(params, clouds, train):
        x = clouds[:, REPEATED]
        y, new = layer.apply({"params": params, "batch_stats": stats}, x, *more(x), train, mutable=True)
        return y, jax.tree.leaves(new["batch_stats"])

    def plain(params, clouds, train):
        book = Textbook(stats, train)
        return textbook(book, params, clouds[:, REPEATED]), jax.tree.leaves(book.updated)

    def everything(form):
        y, pullback, updated = jax.vjp(lambda *inputs: form(*inputs, True), params, CLOUDS, has_aux=True)
        cotangent = np.random.default_rng(2).normal(size=y.shape).astype("f")
        return y, updated, pullback(cotangent), form(params, CLOUDS, False)[0]

    assert_close(jax.jit(lambda: everything(fast))(), jax.jit(lambda: everything(plain))())


@pytest.mark.parametrize(("count", "k", "offset"), [(3, 20, 0), (97, 5, 0), (600, 20, 1000)])
def test_knn_finds_the_nearest_points(count, k, offset):
    points = np.random.default_rng(count).normal(offset, 1, (2, count, 3)).astype(np.float32)
    points[:, -1] = points[:, 0]
    found = np.asarray(jax.jit(knn, static_argnums=1)(points, k))
    distances = ((points[:, :, None].astype(float) - points[:, None]) ** 2).sum(-1)
    np.testing.assert_allclose(
        np.take_along_axis(distances, found, -1), np.sort(distances)[..., :k], atol=1e-4
    )
    assert (np.diff(np.sort(found)) > 0).all()


@pytest.mark.parametrize(
    "network", ["pointnet max", "pointnet netvlad", "edgeconv max", "edgeconv netvlad", "dgcnn"]
)
def test_encoders_ignore_point_order(network):
    encoder, _, pooling = network.partition(" ")
    config = pooling and ShapeSettings(encoder=encoder, pooling=pooling, narrow=8, k=4, centres=4)
    module = ShapeNetwork(config, 5) if config else Dgcnn(4, 8)
    points, order = CLOUDS[:, :48, :3], RANDOM.permutation(48)
    apply = jax.jit(lambda x: module.init_with_output(jax.random.key(0), x, False)[0][1])
    assert np.ptp(apply(points), axis=0).max() > 1e-3
    assert_close(apply(points[:, order]), apply(points) if config else apply(points)[:, order])
