"""The three small networks that read a building. `experiments/fitting/buildings.py` trains them.

Each is a function of `linear`, its one kind of layer. So the same code trains as a Linen module, and runs here in
numpy, on a scan of any size, with nothing to compile.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.io.weights import read_weights

Linear = Callable[[str, Any, int], Any]  # (the layer's name, (..., C), width) -> (..., width)

WEIGHTS = Path(__file__).with_name("weights.safetensors")
POSE_MEMBERS = 4  # Their mean is far less often sure and wrong than any one of them.
SCALE_MODES = 2
SURFACES = FLOOR, CEILING, OUTSIDE, OTHER = range(4)
PLAN_WIDTHS = (24, 40, 64, 80)  # At each level of the U-Net.
PLAN_STRIDE = 2 ** (len(PLAN_WIDTHS) - 1)  # A plan's sides are multiples of this.


_weights = functools.cache(read_weights)


def shipped(network: str, path: Path = WEIGHTS) -> Linear:
    def linear(name: str, x: np.ndarray, width: int) -> np.ndarray:
        kernel, bias = (_weights(path)[f"{network}/{name}/{part}"] for part in ("kernel", "bias"))
        return (x.reshape(-1, len(kernel)) @ kernel + bias).reshape(*x.shape[:-1], width)

    return linear


def pose_network(linear: Linear, probes: Any, width: int = 64) -> Any:
    """A Deep Sets network: (..., S, F) -> (..., 2 + 3 * SCALE_MODES).

    The outputs are the logit that this way is up, the logit that this is a building's inside, and a mixture over the
    logarithm of the scale: its modes' logits, means and log widths.
    """
    x = relu(linear("probe1", relu(linear("probe0", probes, width)), width))
    x = relu(linear("probe2", x, width) + linear("context", x.mean(-2, keepdims=True), width))
    x = relu(linear("probe3", x, width)).mean(-2)
    return linear("out", relu(linear("scan", 3 * x, width)), 2 + 3 * SCALE_MODES)


def surface_network(linear: Linear, voxels: Any, width: int = 128) -> Any:
    """(..., F) -> (..., SURFACES) logits."""
    x = relu(linear("in", voxels, width))
    x = x + linear("hidden1", relu(linear("hidden0", x, width)), width)
    return linear("out", relu(x), len(SURFACES))


def plan_network(linear: Linear, plan: Any) -> Any:
    """(B, X, Y, F) -> (B, X, Y): how deep each cell is in a room, from -1 to 1."""
    return u_net(linear, plan, PLAN_WIDTHS, 1)[..., 0]


def u_net(linear: Linear, image: Any, widths: tuple[int, ...], outputs: int) -> Any:
    """(B, X, Y, F) -> (B, X, Y, outputs)."""
    x, skips = relu(linear("in", relu(linear("cell", image, 2 * widths[0])), widths[0])), []
    for level, width in enumerate(widths):
        if level:
            skips.append(x)
            blocks = x.reshape(len(x), x.shape[1] // 2, 2, x.shape[2] // 2, 2, -1).swapaxes(2, 3)
            x = linear(f"pool{level}", blocks.reshape(*blocks.shape[:3], -1), width)
        for number in range(1 + level):
            x = x + _convolution(linear, f"down{level}{number}", x)
    for level, skip in reversed(list(enumerate(skips))):
        blocks = linear(f"unpool{level}", x, 4 * skip.shape[-1]).reshape(*x.shape[:3], 2, 2, -1)
        x = skip + 0.5 * blocks.swapaxes(2, 3).reshape(skip.shape)
        for number in range(2):
            x = x + _convolution(linear, f"up{level}{number}", x)
    return linear("out", relu(x), outputs)


def _convolution(linear: Linear, name: str, x: Any) -> Any:
    """3 x 3, after a norm and a ReLU. Three rows go in and three columns come out, which moves the least memory."""
    xp, width = x.__array_namespace__(), x.shape[-1]
    x = xp.pad(relu(x / xp.sqrt((x * x).mean(-1, keepdims=True) + 0.1)), ((0, 0), (1, 1), (1, 1), (0, 0)))
    y = linear(name, xp.concatenate([x[:, :-2], x[:, 1:-1], x[:, 2:]], -1), 3 * width)
    return (y[:, :, :-2, :width] + y[:, :, 1:-1, width:-width] + y[:, :, 2:, -width:]) / 3


def relu(x: Any) -> Any:
    return x * (x > 0)
