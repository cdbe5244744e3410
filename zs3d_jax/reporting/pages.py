"""Fills the HTML template. A page holds everything it needs, so it works offline."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zs3d_jax.io import outputs
from zs3d_jax.io.errors import InputError
from zs3d_jax.reporting.escapes import printable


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
    return templates.get_template(template).render(**values)


def save(path: str | Path, content: str | bytes) -> None:
    outputs.check_output(path)
    try:
        with outputs.atomic_path(path) as temporary:
            temporary.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}). Choose another place.") from None
