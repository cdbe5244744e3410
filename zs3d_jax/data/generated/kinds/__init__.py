"""The kinds of thing in generated rooms. They are data, in the files beside this one, as docs/geometry.md explains."""

import dataclasses
import functools
import math
import re
import tomllib
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

from zs3d_jax.data.generated.parts import Dice, Item, Part, Span, Top, around, moved

ASSEMBLIES = Path(__file__).with_name("assemblies.toml")
FILES = (
    Path(__file__).with_name("seats_and_beds.toml"),
    Path(__file__).with_name("tables.toml"),
    Path(__file__).with_name("storage.toml"),
    Path(__file__).with_name("appliances.toml"),
    Path(__file__).with_name("fixtures.toml"),
    Path(__file__).with_name("small_things.toml"),
)
RANGE = re.compile(r"((?:(?<![\w.)])-)?[\d.]+)~(min\([^()]*\)|-?[\d.]+)")
WORD = re.compile(r"(?: (?:and|or|if|else) |not |\S)+")
OPTION = re.compile(r"(\w+)=(?!=)(.+)")
FUNCTIONS = {
    one.__name__: one for one in (min, max, int, round, abs, math.sin, math.cos, math.atan2, math.hypot)
}
USUAL_ROOM = {"H": 2.6, "W": 5.0, "L": 2.0}  # Its height, its length, and half the length of the chosen wall.

Scope = dict[str, Any]


class Line(NamedTuple):
    words: list[str]
    options: dict[str, str]


class Kind(NamedTuple):
    size: list[str]
    on: list[str]  # Where it may be put. A kind with none comes only with another.
    counts: dict[str, float]  # Its mean number in each kind of room.
    materials: list[str]
    lines: list[Line]


class Thing(NamedTuple):
    items: list[Item]  # Itself, and then what comes with it.
    variables: Scope  # With `x` and `y`, its half sides, and `h`.


@functools.cache
def kinds() -> dict[str, Kind]:
    entries = {
        name: entry for file in FILES for name, entry in tomllib.loads(file.read_text("utf-8")).items()
    }
    return {
        name: Kind(
            entry["size"].split(),
            entry.get("on", "").split(),
            {room: float(count) for room, count in OPTION.findall(entry.get("in", "").replace(" ", "\n"))},
            entry["material"].split(),
            _lines(entry["parts"]),
        )
        for name, entry in entries.items()
    }


def make_thing(dice: Dice, name: str, **given: float) -> Thing:
    """One of `kinds()`. Variables that are `given` are not drawn."""
    kind = kinds()[name]
    scope = {"__builtins__": FUNCTIONS, "pi": math.pi, "draw": dice, "pick": dice.pick, "chance": dice.chance}
    scope |= USUAL_ROOM | given
    for variable, side, share in zip("xyh", kind.size, (0.5, 0.5, 1), strict=True):
        scope[variable] = given.get(variable) or share * _value(side, scope)
    making = _Making(dice, name, frozenset(given))
    making.run(kind.lines, scope)
    item = Item(name, making.parts, material=dice.pick(*kind.materials), tops=tuple(making.tops))
    return Thing([item, *making.companions], scope)


@dataclasses.dataclass
class _Making:
    dice: Dice
    name: str
    given: frozenset[str]
    parts: list[Part] = dataclasses.field(default_factory=list)
    tops: list[Top] = dataclasses.field(default_factory=list)
    companions: list[Item] = dataclasses.field(default_factory=list)
    last: list[Item] = dataclasses.field(default_factory=list)  # The companion that was made last.

    def run(self, lines: list[Line], scope: Scope) -> None:
        for words, options in lines:
            if not words:
                for variable, text in options.items():
                    scope[variable] = scope[variable] if variable in self.given else _value(text, scope)
                continue
            count, is_first = int(_value(options.get("n", "1"), scope)), True
            for i in range(count):
                own = scope | {"n": count, "i": i, "t": (2 * i + 1) / count - 1}
                if not _value(options.get("if", "1"), own):
                    continue
                if words[0] in ("use", "top", "with"):
                    values = {
                        key: _value(text, own) for key, text in options.items() if key not in ("n", "if")
                    }
                    self._follow(words, values, own, is_first)
                else:
                    self._add_parts(words, options, own)
                is_first = False

    def _follow(self, words: list[str], values: Scope, scope: Scope, is_first: bool) -> None:
        verb, name, *place = words
        if verb == "use":
            self.run(_assemblies()[name], scope | values)
        elif verb == "top":
            along, out = (_span(side, scope) for side in place[:2])
            self.tops.append(Top(name, along, out, _value(place[2], scope), **values))
        else:
            turn, host = values.pop("turn", 0), self.name * values.pop("part", 0)
            if (values.pop("fresh", 0) or is_first) and name != "same":
                name = self.dice.pick(*name.split("|")).replace("_", " ")
                room = {key: scope[key] for key in USUAL_ROOM}
                self.last = make_thing(self.dice, name, **room, **values).items
            items = [dataclasses.replace(item, host=host or item.host) for item in self.last]
            x, y, z = (_value(one, scope) for one in place)
            self.companions += moved(items, x, y, z, turn)

    def _add_parts(self, words: list[str], options: dict[str, str], scope: Scope) -> None:
        shape: Scope = {}
        for key, text in options.items():
            if key not in ("n", "if", "mirror"):
                (shape if key in Part._fields else scope)[key] = _value(text, scope)
        x, y, z = (_span(side, scope) for side in words)
        if "spin" in options:
            centre = complex(sum(x), sum(y)) / 2 * math.e ** (1j * scope["spin"])
            x, y = around((x[1] - x[0]) / 2, centre.real), around((y[1] - y[0]) / 2, centre.imag)
            shape["turn"] = shape.get("turn", 0) + scope["spin"]
        parts = [Part(x, y, z, **shape)]
        if "x" in options.get("mirror", ""):
            parts += [one._replace(x=(-one.x[1], -one.x[0]), turn=-one.turn) for one in parts]
        if "y" in options.get("mirror", ""):
            parts += [one._replace(y=(-one.y[1], -one.y[0]), turn=-one.turn, tilt=-one.tilt) for one in parts]
        self.parts += parts


@functools.cache
def _assemblies() -> dict[str, list[Line]]:
    return {name: _lines(text) for name, text in tomllib.loads(ASSEMBLIES.read_text("utf-8")).items()}


def _lines(text: str) -> list[Line]:
    lines = []
    for words in map(WORD.findall, text.strip().splitlines()):
        options = {match[1]: match[2] for match in map(OPTION.fullmatch, words) if match}
        lines.append(Line([word for word in words if not OPTION.fullmatch(word)], options))
    return lines


def _span(text: str, scope: Scope) -> Span:
    """`low:high`, `half@centre`, or `half` about 0."""
    if ":" in text:
        low, high = sorted(_value(end, scope) for end in text.split(":"))
        return low, high
    return around(*(_value(one, scope) for one in text.split("@")))


def _value(text: str, scope: Scope) -> Any:
    return eval(_compiled(text), scope)  # The text is the package's own.


@functools.cache
def _compiled(text: str) -> CodeType:
    return compile(RANGE.sub(r"draw(\1,\2)", text), text, "eval")
