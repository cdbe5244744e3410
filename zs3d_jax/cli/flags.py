"""Flags from config dataclasses, and flagfiles as people really write them."""

import dataclasses
import shlex
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from absl import flags

from zs3d_jax.config import Settings
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.locations import shipped
from zs3d_jax.io.names import suggestion
from zs3d_jax.io.textfiles import read_text

Options = TypeVar("Options", bound=Settings)
_DEFINE: dict[Any, Any] = {
    bool: flags.DEFINE_boolean,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}


def parse(arguments: Sequence[str], *kinds: type[Settings]) -> dict[str, Any]:
    """The flags that were given. One on the command line beats a flagfile's, wherever it stands."""
    values = flags.FlagValues()
    for name, field in _fields(kinds).items():
        _DEFINE[field.type](name, None, field.metadata["help"], flag_values=values)
    try:
        _, *leftover = values(["zs3d", *_expanded(list(arguments), Path(), ())])
    except flags.UnrecognizedFlagError as error:
        name = error.flagname
        raise InputError(
            f"Unknown flag --{name}{suggestion(name, values)}. See --help for the flags."
        ) from None
    except flags.Error as error:
        raise InputError(f"{str(error).rstrip('.')}. See --help for the flags.") from None
    if leftover:
        raise InputError(
            f"Unexpected argument {leftover[0]!r}. Write flags as --name=value, and quote a value with spaces."
        )
    return {name: values[name].value for name in values if values[name].present}


def build(kind: type[Options], given: dict[str, Any], *required: str) -> Options:
    """`kind` from its own flags among those given."""
    fields = _fields([kind])
    for name in required:
        if not given.get(name, fields[name].default):
            raise InputError(f"--{name} is missing. {fields[name].metadata['help']}")
    return kind(**{name: value for name, value in given.items() if name in fields})


def describe(kind: type[Settings], skip: Sequence[str] = ()) -> str:
    """A paragraph a flag, for `--help`."""
    lines = []
    for name, field in _fields([kind]).items():
        if name not in skip:
            choices = "|".join(filter(None, field.metadata["choices"]))
            text = field.metadata["help"] + (f" [{choices}]" if choices else "")
            flag = f"  --{name}" + ("" if field.default in ("", None) else f"={field.default}")
            lines.append(textwrap.fill(text, 110, initial_indent=f"{flag:31} ", subsequent_indent=" " * 32))
    return "\n".join(lines)


def presets() -> list[str]:
    return sorted(path.stem for path in shipped("launch/flags").glob("*.flags"))


def preset_path(name: str) -> Path:
    return shipped("launch/flags") / f"{name.removesuffix('.flags')}.flags"


def _fields(kinds: Sequence[type[Settings]]) -> dict[str, dataclasses.Field]:
    return {field.name: field for kind in kinds for field in dataclasses.fields(kind)}


def _expanded(arguments: list[str], folder: Path, parents: tuple[Path, ...]) -> list[str]:
    from_files, direct = [], []
    while arguments:
        argument = arguments.pop(0)
        name, equals, value = argument.partition("=")
        if name not in ("--flagfile", "-flagfile"):
            direct.append(argument)
            continue
        path = _flagfile(value if equals or not arguments else arguments.pop(0), folder)
        if path in parents:
            raise InputError(f"The flagfile {path} includes itself. Remove that --flagfile line.")
        from_files += _expanded(_arguments_in(path), path.parent, (*parents, path))
    return from_files + direct


def _flagfile(name: str, folder: Path) -> Path:
    for path in (folder / Path(name).expanduser(), preset_path(name)):
        if path.is_file():
            return path.resolve()
    raise InputError(f"There is no flagfile {name!r}. Give a path, or one of: {', '.join(presets())}.")


def _arguments_in(path: Path) -> list[str]:
    arguments = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        lexer = shlex.shlex(line.strip().removesuffix(" \\"), posix=True)
        lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""  # Paths hold \ and #.
        words: list[str] = []
        try:
            while not _at_comment(lexer) and (word := lexer.get_token()) is not None:
                if word.startswith("--") or not words:
                    words.append(word)
                elif "=" in words[-1]:  # `--unseen=night stand`, `--seed= 1`
                    words[-1] += word if words[-1].endswith("=") else f" {word}"
                else:  # `--seed 1`, `--seed = 1`
                    words[-1] += f"={word.removeprefix('=')}"
        except ValueError:
            raise InputError(
                f"{path}, line {number}: a quote is not closed. Put the value in double quotes."
            ) from None
        if words and not words[0].startswith("-"):
            raise InputError(
                f"{path}, line {number}: {words[0]!r} is not a flag. Write --name=value, or # for a comment."
            )
        arguments += words
    return arguments


def _at_comment(lexer: shlex.shlex) -> bool:
    stream: Any = lexer.instream
    return stream.getvalue()[stream.tell() :].lstrip().startswith("#")
