"""The manual keeps up with the code."""

import re

import pytest

from tests.tiny import ROOT
from zs3d_jax.cli.main import VERBS

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]


def test_the_map_names_every_module_and_no_other():
    rows = re.findall(r"^\| `([\w/]+)/` \|.*\| (.*) \|$", (ROOT / "WORKSPACE.md").read_text(), re.M)
    named = {
        ROOT / "zs3d_jax" / package / f"{name}.py" for package, names in rows for name in names.split(", ")
    }
    assert named == {path for path in (ROOT / "zs3d_jax").rglob("*.py") if path.stem != "__init__"}


def test_every_verb_is_listed():
    assert re.findall(
        r"^\| `(\w+)` \|", (ROOT / "docs/commands.md").read_text().split("##")[0], re.M
    ) == list(VERBS)
    assert all((ROOT / "launch" / f"{verb}.py").is_file() for verb in VERBS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], (
                file
            )
