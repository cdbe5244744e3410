"""Floor plans as SVG, PDF and DXF."""

import functools
import io
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path as FilePath
from typing import TYPE_CHECKING, Any

import numpy as np

from zs3d_jax.data.axes import metres_in, to_z_up
from zs3d_jax.data.upright import Building
from zs3d_jax.geometry.lines import as_rows
from zs3d_jax.io import outputs
from zs3d_jax.reporting import plans
from zs3d_jax.reporting.plans import LAYERS, PAPER, Mark, Path, Sheet, Text
from zs3d_jax.reporting.plots import STYLE

if TYPE_CHECKING:
    from zs3d_jax.api.segmentation import Segmentation

PLAN_ENDINGS = (".svg", ".pdf", ".dxf")
POINT, CAPITAL = 25.4 / 72, 0.73  # A point in millimetres, and a capital's share of a font's size.
DXF_UNITS = {"in": 1, "ft": 2, "mm": 4, "cm": 5, "m": 6}  # The codes of $INSUNITS.


def check_plan_output(path: str | FilePath) -> None:
    outputs.check_ending(path, "a plan", PLAN_ENDINGS)
    outputs.check_output(path)


def write_plan(path: str | FilePath, found: "Segmentation", *, title: str = "") -> None:
    """A plan of each storey, as SVG, PDF or DXF, by the file's ending."""
    check_plan_output(path)
    sheet, ending = plans.sheet_for(found.structure), FilePath(path).suffix.lower()
    storeys = [plans.storey_marks(found.structure, n, sheet, title) for n in range(len(found.storeys))]
    if ending == ".dxf":
        outputs.write_text(path, _dxf(storeys, sheet, found.building))
    else:
        outputs.write_bytes(path, _pages(storeys, sheet, ending[1:]))


def _pages(storeys: list[list[Mark]], sheet: Sheet, ending: str) -> bytes:
    """A PDF has a page for each storey. An SVG has them one under another."""
    import matplotlib
    from matplotlib.backends.backend_pdf import PdfPages

    file = io.BytesIO()
    with matplotlib.rc_context(STYLE | {"pdf.fonttype": 42}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        if ending == "svg":
            plan_figure(dict(enumerate(storeys)), sheet).savefig(file, format="svg", metadata={"Date": None})
        else:
            with PdfPages(file, metadata={"CreationDate": None}) as pages:
                for number, marks in enumerate(storeys):
                    pages.savefig(plan_figure({number: marks}, sheet))
    return file.getvalue()


def plan_figure(storeys: dict[int, list[Mark]], sheet: Sheet) -> Any:
    """A figure of the paper's size for each storey, with a group for each of its layers."""
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure
    from matplotlib.transforms import Affine2D

    class Layer(Artist):
        artists: Sequence[Artist] = ()

        def draw(self, renderer: Any) -> None:
            renderer.open_group("layer", self.get_gid())
            for artist in self.artists:
                artist.set(figure=figure, transform=paper)
                artist.draw(renderer)
            renderer.close_group("layer")

    def on_paper(places: Any, page: int) -> np.ndarray:
        return as_rows(sheet.frame.local(places) / sheet.metres(1) + 1j * page * PAPER[1])

    figure = Figure((PAPER[0] / 25.4, len(storeys) * PAPER[1] / 25.4))
    paper = Affine2D().scale(1 / 25.4) + figure.dpi_scale_trans
    for page, (storey, marks) in enumerate(reversed(storeys.items())):
        for name in LAYERS:
            layer, place = Layer(), functools.partial(on_paper, page=page)
            layer.artists = [_artist(mark, sheet, place) for mark in marks if mark.layer == name]
            layer.set_gid(_layer_name(storey, name))
            figure.add_artist(layer)
    return figure


def _artist(mark: Mark, sheet: Sheet, on_paper: Callable[[Any], np.ndarray]) -> Any:
    from matplotlib import patches, path, text

    colour, weight, fill = LAYERS[mark.layer]
    if isinstance(mark, Text):
        size, turn = (
            mark.height / abs(sheet.metres(POINT * CAPITAL)),
            np.angle(mark.way / sheet.frame.way, deg=True),
        )
        x, y = on_paper(mark.at)
        placing: Any = {
            "ha": "center" if mark.is_centred else "left",
            "va": "center_baseline",
            "rotation_mode": "anchor",
        }
        return text.Text(x, y, mark.text, color=colour, size=size, rotation=round(turn, 2), **placing)
    rings = (path.Path(on_paper(ring), closed=len(ring) > 3 and ring[0] == ring[-1]) for ring in mark.rings)
    face = fill if fill and mark.is_filled else "none"
    return patches.PathPatch(path.Path.make_compound_path(*rings), fc=face, ec=colour, lw=weight / POINT)


def _layer_name(storey: int, layer: str) -> str:
    return f"STOREY{storey}-{layer}"


def _dxf(storeys: list[list[Mark]], sheet: Sheet, building: Building) -> str:
    """In the input's units, seen from above, so that it lies over the scan. Only the largest storey is switched on."""
    import ezdxf

    frame, document = building.frame, ezdxf.new("R2013", units=DXF_UNITS.get(str(building.frame.units), 0))
    space, unit = document.modelspace(), metres_in(frame.units)
    shown = max(range(len(storeys)), key=lambda number: building.storeys[number].floor_area)

    def placed(places: Any, storey: int) -> list[Any]:
        xyz = np.insert(as_rows(places), 2, building.storeys[storey].floor_height, axis=-1)
        return to_z_up(building.to_input(xyz), frame.up_axis)[..., :2].tolist()

    for storey, marks in enumerate(storeys):
        for name, (colour, weight, _) in LAYERS.items():
            # Colour 7 is black on white and white on black.
            layer = document.layers.add(_layer_name(storey, name), color=7, lineweight=round(100 * weight))
            if colour != LAYERS["WALLS"].colour:
                layer.rgb = tuple(bytes.fromhex(colour[1:]))  # type: ignore[assignment]
            if storey != shown:
                layer.off()
        for mark in marks:
            about = {"layer": _layer_name(storey, mark.layer)}
            if isinstance(mark, Text):
                _dxf_text(space, mark._replace(height=mark.height / unit), placed(mark.at, storey), about)
            else:
                _dxf_path(space, mark, [placed(ring, storey) for ring in mark.rings], about)
    middle = sheet.frame.at(sheet.metres(complex(*PAPER) / 2))
    document.set_modelspace_vport(abs(sheet.metres(PAPER[0])) / unit, tuple(placed(middle, shown)))
    document.write(text := io.StringIO())
    return text.getvalue()


def _dxf_text(space: Any, mark: Text, at: list[float], about: dict[str, str]) -> None:
    from ezdxf.enums import TextEntityAlignment

    # A caret, a percent sign and a backslash each start a code.
    plain = mark.text.replace("^", "^ ").replace("%", "%%%").replace("\\", "\\U+005C")
    text = space.add_text(plain, height=mark.height, rotation=np.angle(mark.way, deg=True), dxfattribs=about)
    text.set_placement(at, align=TextEntityAlignment["MIDDLE_CENTER" if mark.is_centred else "MIDDLE_LEFT"])


def _dxf_path(space: Any, mark: Path, rings: list[list[Any]], about: dict[str, str]) -> None:
    if mark.is_filled:
        hatch = space.add_hatch(
            color=256 if LAYERS[mark.layer].fill == LAYERS["WALLS"].fill else 9, dxfattribs=about
        )
        for ring in rings:
            hatch.paths.add_polyline_path(ring[:-1])
    for ring in rings:
        is_closed = ring[0] == ring[-1]
        space.add_lwpolyline(ring[: len(ring) - is_closed], close=is_closed, dxfattribs=about)
