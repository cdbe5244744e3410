"""The views of a shape, the likeliest to show it well first."""

import dataclasses
import functools
import io
from typing import NamedTuple

import numpy as np

from zs3d_jax.data.axes import TURNS
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.figures import STATED_AXIS, figure_points
from zs3d_jax.features.drawing import pose
from zs3d_jax.features.drawing.picture import draw
from zs3d_jax.features.drawing.surface import MAX_JOINED, surface_of

STYLES = ("mesh", "planes", "curved")  # How a picture is drawn. The last two are for sparse points.
POSE_POINTS = 1024  # The sample from which the frame, the up direction and the cameras are found.
# How often a file that does not say has each axis up. A guess: nearly all tools write y or z.
AXIS_ODDS = {"y": 6, "z": 3, "x": 1, "-z": 1, "-y": 0.7, "-x": 0.7}
# The odds for a file that names an axis: of that one, of y or z, and of any other. Chosen on the development shapes,
# as the lowest with which no file that names the right axis lost its answer.
STATED_ODDS, USUAL_ODDS, OTHER_ODDS = 12, 3, 0.2
# Views are ranked by probability, times this for each earlier view of the same up direction.
LATER_SIDE = 0.12


class View(NamedTuple):
    up_direction: int  # A row of `pose.UPRIGHT`.
    side: int  # A row of `pose.cameras`.
    probability: float  # That this direction is up.
    planes: bool = True  # Whether sparse points get flat faces. One side goes without, in case they mislead.

    @property
    def upright(self) -> np.ndarray:
        return pose.UPRIGHT[self.up_direction]


@dataclasses.dataclass(frozen=True, eq=False)
class Preview:
    """What a page shows of a shape."""

    thumbnail: np.ndarray  # The bytes of a JPEG.
    points: np.ndarray  # (P, 3) int8, z up

    @classmethod
    def of(cls, picture: np.ndarray, points: np.ndarray) -> "Preview":
        """The points are in the unit ball."""
        from PIL import Image

        jpeg = io.BytesIO()
        Image.fromarray(picture).save(jpeg, "JPEG", quality=80)
        return cls(np.frombuffer(jpeg.getvalue(), np.uint8), (points * 126).round().astype(np.int8))


class PosedShape:
    """A figure, squared with the axes and ready to be drawn."""

    def __init__(self, figure: Cloud) -> None:
        points = figure_points(figure, POSE_POINTS)
        frame = pose.square_frame(points, z_is_up=bool(figure.up_axis))
        self.figure, self.points = dataclasses.replace(figure, xyz=figure.xyz @ frame.T), points @ frame.T
        self.is_sparse = figure.faces is None and len(figure.xyz) <= MAX_JOINED
        self._surface = functools.cache(functools.partial(surface_of, self.figure))
        # A frame may exchange the axes, so each up direction has the odds of the file's axis that is nearest to it.
        odds = _axis_odds(figure)[(pose.UPRIGHT[:, 2] @ frame @ pose.UPRIGHT[:, 2].T).argmax(axis=1)]
        probabilities = np.eye(6)[0] if figure.up_axis else odds * pose.up_probabilities(self.points)
        views = (
            View(up_direction, side, probability / probabilities.sum(), planes=side != 2)
            for up_direction, probability in enumerate(probabilities)
            for side in range(3 if probability else 0)
        )
        self.views = sorted(views, key=lambda view: -view.probability * LATER_SIDE**view.side)

    def style(self, view: View) -> str:
        rough = self._surface(view.planes).rough if self.is_sparse else None
        return "mesh" if rough is None else "curved" if rough.all() else "planes"

    def picture(self, view: View) -> np.ndarray:
        camera = pose.cameras(self.points @ view.upright.T)[view.side] @ view.upright
        return draw(self._surface(view.planes or not self.is_sparse), camera)

    def preview(self, view: View, picture: np.ndarray) -> Preview:
        return Preview.of(picture, self.points @ view.upright.T)


def _axis_odds(figure: Cloud) -> np.ndarray:
    """(6,): how often each axis of `TURNS` is up in such a file."""
    odds = AXIS_ODDS
    # Scanners write z up, so bare points are taken to say so.
    if stated := figure.attributes.get(STATED_AXIS, figure.faces is None and "z"):
        odds = {"y": USUAL_ODDS, "z": USUAL_ODDS, str(stated): STATED_ODDS}
    return np.array([odds.get(axis, OTHER_ODDS) for axis in TURNS])


def preview_of(figure: Cloud) -> Preview:
    """From the geometry alone, with no image model."""
    shape = PosedShape(figure)
    return shape.preview(shape.views[0], shape.picture(shape.views[0]))
