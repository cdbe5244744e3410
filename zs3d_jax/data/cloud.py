"""The points of one file, in the file's order."""

import dataclasses

import numpy as np


@dataclasses.dataclass(frozen=True, eq=False)
class Cloud:
    """Rows with NaN or infinite coordinates stay in place, so that outputs line up with inputs."""

    xyz: np.ndarray  # (N, 3) float64
    rgb: np.ndarray | None = None  # (N, 3) uint8
    labels: np.ndarray | None = None  # (N,) integers
    faces: np.ndarray | None = None  # (F, 3) rows of xyz

    def __post_init__(self) -> None:
        object.__setattr__(self, "xyz", np.asarray(self.xyz, np.float64))
        if self.rgb is not None:
            object.__setattr__(self, "rgb", to_rgb8(np.asarray(self.rgb)))


def to_rgb8(colours: np.ndarray) -> np.ndarray:
    """Colours in 0-1, 0-255 or 16 bits as uint8. The brightest value tells the range."""
    if colours.dtype == np.uint8:
        return colours
    values = np.nan_to_num(colours.astype(np.float32), copy=False, posinf=0, neginf=0)
    brightest = values.max(initial=0)
    if brightest < 1.5:  # Resampling leaves some 0-1 colours a little above 1.
        values *= 255
    elif brightest > 256:
        values //= 256  # Undoes both ways of widening a byte: times 256 and times 257.
    return values.round(out=values).clip(0, 255, out=values).astype(np.uint8)
