"""Flags from settings dataclasses, and flagfiles as people really write them."""

import contextlib
import shlex
import textwrap
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

from absl import flags

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.locations import shipped
from zs3d_jax.io.names import suggestion
from zs3d_jax.io.settings import Rule, Settings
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
    for name, flag_type in _types(kinds).items():
        if flag_type not in _DEFINE:
            raise InputError(f"The setting {name} cannot be a flag. Make it a bool, int, float or str.")
        _DEFINE[flag_type](name, None, "", flag_values=values)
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
    fields = kind.flags()
    for name in required:
        if not given.get(name, fields[name].default):
            raise InputError(f"--{name} is missing. {Rule.of(fields[name]).help}")
    return kind.from_flags(given)


def peek(arguments: Sequence[str], name: str) -> str:
    """The value of one text flag, which may decide what the other flags are."""
    values = flags.FlagValues()
    holder = flags.DEFINE_string(name, "", "", flag_values=values)
    with contextlib.suppress(flags.Error):  # `parse` reports it.
        values(["zs3d", *_expanded(list(arguments), Path(), ())], known_only=True)
    return values[holder.name].value or ""


def on_command_line(arguments: Sequence[str]) -> list[str]:
    """The arguments without their flagfiles."""
    return _parted(list(arguments))[1]


def describe(kind: type[Settings], skip: Collection[str] = ()) -> str:
    """A paragraph a flag, for `--help`."""
    lines = []
    for name, field in kind.flags().items():
        if name not in skip:
            choices = "|".join(filter(None, Rule.of(field).choices))
            text = Rule.of(field).help + (f" [{choices}]" if choices else "")
            flag = f"  --{name}" + ("" if field.default in ("", None) else f"={field.default}")
            lines.append(textwrap.fill(text, 110, initial_indent=f"{flag:31} ", subsequent_indent=" " * 32))
    return "\n".join(lines)


def presets() -> list[str]:
    return sorted(path.stem for path in shipped("launch/flags").glob("*.flags"))


def preset_path(name: str) -> Path:
    return shipped("launch/flags") / f"{name.removesuffix('.flags')}.flags"


def _types(kinds: Sequence[type[Settings]]) -> dict[str, type]:
    return {
        name: hint for kind in kinds for name, hint in get_type_hints(kind).items() if name in kind.flags()
    }


def _parted(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The names of the flagfiles, and the other arguments."""
    names, direct = [], []
    while arguments:
        argument = arguments.pop(0)
        name, equals, value = argument.partition("=")
        if name in ("--flagfile", "-flagfile"):
            names.append(value if equals or not arguments else arguments.pop(0))
        else:
            direct.append(argument)
    return names, direct


def _expanded(arguments: list[str], folder: Path, parents: tuple[Path, ...]) -> list[str]:
    (names, direct), from_files = _parted(arguments), []
    for name in names:
        path = _flagfile(name, folder)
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
