"""Fills the HTML template. A page holds everything it needs, so it works offline."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zs3d_jax.io.outputs import write_text
from zs3d_jax.reporting.escapes import printable

VIEWER = ["common.js", "camera.js", "raster.js", "cloud.js"]
SCRIPTS = {
    "scan": [*VIEWER, "scan_points.js", "scan_overlay.js", "objects.js", "scan.js"],
    "shapes": [*VIEWER, "gallery.js"],
}


def page(
    title: str, subtitle: str = "", view: Mapping[str, Any] | None = None, blocks: Sequence[Any] = ()
) -> str:
    """`view` is from `viewer`; `blocks` are from `formats`."""
    return render("page.html", title=printable(title), subtitle=subtitle, view=view, blocks=blocks)


def render(template: str, package: str = "zs3d_jax.reporting", **values: Any) -> str:
    """A template of another `package` may include those of this one."""
    import jinja2

    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (package, "zs3d_jax.reporting")])
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    return templates.get_template(template).render(scripts=SCRIPTS, **values)


def write_page(path: str | Path, title: str, view: Mapping[str, Any]) -> None:
    write_text(path, page(title, view=view))
