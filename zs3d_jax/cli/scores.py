"""Score the pretrained model on development data, and compare with the committed figures."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

from zs3d_jax.cli.common import start_jax
from zs3d_jax.io import flags, outputs
from zs3d_jax.io.errors import CheckFailedError, InputError
from zs3d_jax.io.names import suggestion
from zs3d_jax.io.settings import Settings, listed, setting
from zs3d_jax.io.textfiles import read_text


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    data: str = setting("", "A folder of development data, laid out as in docs/scores.md.")
    quick: bool = setting(False, "Score generated data, which needs no --data.")
    final: bool = setting(False, "Also score the test sets. Their figures never fail the check.")
    groups: str = setting("", "Only these tables, comma-separated, such as psb,rooms.")
    table: str = setting("docs/scores.md", "The page that holds the committed figures.")
    write: bool = setting(False, "Write the new figures into that page, in place of checking them.")


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options))
    start_jax()
    from zs3d_jax.api.functions import pretrained
    from zs3d_jax.experiments.development import Development
    from zs3d_jax.experiments.scores import tables
    from zs3d_jax.experiments.scores.groups import GROUPS, TOLERANCES

    names = _chosen(options, {name: group.kind for name, group in GROUPS.items()})
    page, data = Path(options.table).expanduser(), Development(Path(options.data).expanduser())
    if not page.is_file():
        raise InputError(
            f"There is no file {page}. Run this in a checkout, or give its docs/scores.md as --table."
        )
    if options.write:
        outputs.check_output(page)
    committed = {name: tables.read_table(read_text(page), name) for name in names}
    model, failures = pretrained(), []
    for name in names:
        kind, compute = GROUPS[name]
        table = compute(model, data)
        changes = list(tables.changes(committed[name], table))
        compared = (str(change) for change in changes if change.old is not None)
        print(f"{name}\n", tables.markdown(table), *compared, "", sep="\n", flush=True)
        if options.write:
            outputs.write_text(page, tables.with_table(read_text(page), name, table))
        elif kind in TOLERANCES:
            failures += [f"{name}: {change}" for change in changes if not change.is_within(TOLERANCES[kind])]
    if failures:
        raise CheckFailedError(
            "\n  ".join([f"These figures are worse than {page} allows, or cannot be compared:", *failures])
            + "\nMend the cause. If the change is meant, give --write and commit the page."
        )


def _chosen(options: Options, kinds: Mapping[str, str]) -> list[str]:
    """The names of the groups to score, from each group's kind of data."""
    wanted = {"development": options.data, "generated": options.quick, "test": options.final}
    names = listed(options.groups) or [name for name, kind in kinds.items() if wanted[kind]]
    for name in names:
        if name not in kinds:
            raise InputError(
                f"Unknown group {name!r}{suggestion(name, kinds)}. Choose from: {', '.join(kinds)}."
            )
        if kinds[name] == "test" and not options.final:
            raise InputError(f"The group {name} reads test labels. Give --final if you mean to score them.")
    if not options.data and {kinds[name] for name in names} != {"generated"}:
        raise InputError(
            "--data is missing. Give a folder of development data, or --quick for generated data."
        )
    return names
