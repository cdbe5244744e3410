"""The catalogue of things: what is generally known of each, and which of them a typed name means.

It is side information, so no method of the papers' names-only protocol reads it. docs/names.md explains its columns.
"""

import csv
import dataclasses
import functools
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from zs3d_jax.io.names import name_key, plain_name, same_thing

CATALOGUE_FILE = Path(__file__).with_name("catalogue.csv")
SPARE_LAS_CODES = range(192, 256)  # LAS 1.4 leaves 64 to 255 to users. The catalogue fixes those below 192.
UNCLASSIFIED = 1  # LAS's own code.

MAX_WORDS = 12  # Of a name, counted from its end. It bounds the work on a pasted paragraph.
ARTICLE = re.compile(r"^(?:an?|the|all|any|some|my|our) (?=\S)")
# "A chair with arms" is a chair. But "a row of chairs" is no row, and "a floor to ceiling window" no floor.
LEAD_IN = re.compile(
    r"\b(?:(?:piece|pair|set|row|stack|pile|group|bunch|kind|type|model|scan)s? of"
    r"|(?:floor|wall) to (?:ceiling|wall)|(?:built|walk|drop|plug|lay|clip|roll) (?:in|on)) "
)
PREPOSITION = re.compile(r"(?<=\S) (?:of|with|without|for|in|on|at|to|from|by|near|under|above|behind) .*")
# Last words that do not change what is meant: "wall surface", "door unit", "wall exterior", "chair 2".
EMPTY_HEAD = re.compile(
    r"(?:surface|area|plane|face|region|zone|element|structure|system|unit|assembly|section|segment|object|item"
    r"|point|class|model|mesh|finishe?|covering|cladding|lining|panel|panell?ing|tile|tiling|slab|board|deck|grid"
    r"|(?:in|ex)(?:terior|ternal)|inner|outer|inside|outside|left|right|north|south|east|west|new|old|existing|type)s?"
    r"|\d+|[a-z]"
)
# The door, window or floor of one of these is a part of it, and not of the building.
HAS_OWN_PARTS = ("furniture", "appliance", "vehicle")


@dataclasses.dataclass(frozen=True, eq=False)
class Thing:
    name: str
    synonyms: tuple[str, ...]
    kinds: tuple[str, ...]  # The broader things that it is a kind of.
    part_of: str
    size: tuple[float, ...]  # Its usual length, width and height in metres; empty for a broad name.
    # On `floor`, `furniture`, `wall` or `ceiling`, or `outside`; the most usual first.
    stands: tuple[str, ...]
    elevation: float | None  # The usual height of its middle above the floor.
    built_in: bool
    las_code: int | None
    ifc_class: str
    lists: tuple[str, ...]  # See `names_in`.

    @functools.cached_property
    def lineage(self) -> tuple["Thing", ...]:
        """Itself, and then all that it is a kind of, the nearest first."""
        found = [self]
        for thing in found:
            found += [kind for name in thing.kinds if (kind := catalogue()[name]) not in found]
        return tuple(found)

    @functools.cached_property
    def members(self) -> tuple["Thing", ...]:
        """All its kinds that have a size of their own."""
        return tuple(
            thing
            for thing in catalogue().values()
            if thing.size and thing is not self and thing.is_a(self.name)
        )

    @property
    def family(self) -> "Thing":
        """The broadest thing with a size that it is a kind of, as `chair` is for `armchair`; else itself."""
        return next((kind for kind in reversed(self.lineage) if kind.size), self)

    @property
    def is_broad(self) -> bool:
        """Whether it only names a group, as `furniture` does."""
        return not self.size and bool(self.members)

    def is_a(self, *names: str) -> bool:
        """What is built in is no furniture, though a counter is a kind of table."""
        return any(kind.name in names and not (self.built_in and kind.is_movable) for kind in self.lineage)

    @property
    def is_movable(self) -> bool:
        return not self.size and any(kind.name == "furniture" for kind in self.lineage)


@functools.cache
def catalogue() -> dict[str, Thing]:
    with open(CATALOGUE_FILE, encoding="utf-8", newline="") as file:
        return {row["name"]: _thing(row) for row in csv.DictReader(file)}


def names_in(which: str) -> list[str]:
    """The default names for `rooms` or for `shapes`."""
    return [thing.name for thing in catalogue().values() if which in thing.lists]


def spelt_thing(name: str) -> Thing | None:
    """The thing of that name or synonym, in any case or spacing, singular or plural, with or without an article."""
    key = same_thing(_bare(name), _spellings())
    return _spellings()[key][1] if key else None


def usual_spelling(name: str) -> str:
    """The name as a prompt should have it: with no article, and in the number that the catalogue gives it."""
    key = same_thing(bare := _bare(name), _spellings())
    return _spellings()[key][0] if key and key != name_key(bare) else bare


@functools.lru_cache(maxsize=4096)
def things_named(name: str) -> tuple[Thing, ...]:
    """By spelling, else by head noun. "Doors and windows" are two, and a name that the catalogue lacks is none."""
    if thing := spelt_thing(name):
        return (thing,)
    text = re.sub(
        r"(?<=[a-z])(?=[A-Z\d])|(?<=\d)(?=[A-Za-z])", " ", unicodedata.normalize("NFKC", name)
    ).lower()
    # In "Wall - interior" and "chair (office)", one part names the thing and the other describes it.
    for part in re.split(r"[,;:(\[|]| [-\u2013\u2014] ", text):
        phrase = PREPOSITION.sub("", LEAD_IN.sub("", " ".join(re.findall(r"[^\W_]+|[/&+]", part))))
        heads = (_by_head_noun(one.split()[-MAX_WORDS:]) for one in re.split(r" (?:and|or|[/&+]) ", phrase))
        if found := tuple(dict.fromkeys(filter(None, heads))):
            return found
    return ()


def covered(meanings: Sequence[Sequence[Thing]]) -> list[list[Thing]]:
    """The kinds of each name's things, less those that a narrower name covers, as `chair` does beside `furniture`."""
    asked = {thing for things in meanings for thing in things}

    def is_left(member: Thing, broad: Thing) -> bool:
        return not any(broad in narrower.lineage[1:] for narrower in asked.intersection(member.lineage))

    return [[one for thing in things for one in thing.members if is_left(one, thing)] for things in meanings]


def las_codes(classes: Sequence[str]) -> list[int]:
    """Each class's own code, else a spare one, else 1. Of two names for one thing, the catalogue's comes first."""
    codes, spare = [UNCLASSIFIED] * len(classes), iter(SPARE_LAS_CODES)
    named = [number for number, name in enumerate(classes) if name_key(name) != "other"]
    for number in sorted(named, key=lambda number: name_key(classes[number]) not in _plain_keys()):
        things = things_named(classes[number])
        if len(things) == 1 and things[0].las_code and things[0].las_code not in codes:
            codes[number] = things[0].las_code
    for number in named:
        if codes[number] == UNCLASSIFIED:
            codes[number] = next(spare, UNCLASSIFIED)
    return codes


def ifc_class(name: str) -> str:
    """That of the thing it names, or of the nearest that this is a kind of; else none."""
    kinds = (kind for thing in things_named(name)[:1] for kind in thing.lineage if thing.is_a(kind.name))
    return next((kind.ifc_class for kind in kinds if kind.ifc_class), "")


def _bare(name: str) -> str:
    return ARTICLE.sub("", plain_name(name))


def _by_head_noun(words: list[str]) -> Thing | None:
    """English puts the head last: a table lamp is a lamp, and a door stopper is no door."""
    if not words or {"no", "non", "not"} & set(words):
        return None
    endings = ((start, spelt_thing(" ".join(words[start:]))) for start in range(len(words)))
    start, head = next(((start, thing) for start, thing in endings if thing), (len(words) - 1, None))
    before = _by_head_noun(words[:start])
    # Some of these words are things too: "floor plane" is a floor, but "paper plane" a plane.
    if (
        before
        and start == len(words) - 1
        and EMPTY_HEAD.fullmatch(words[-1])
        and (not head or before.built_in)
    ):
        return before
    if head and before and head.is_a("opening", "structure") and before.is_a(*HAS_OWN_PARTS):
        return None
    return head or spelt_thing(" ".join([words[-1], *words[:-1]]))  # As in "chair_office".


@functools.cache
def _spellings() -> dict[str, tuple[str, Thing]]:
    things = catalogue().values()
    return {name_key(name): (name, thing) for thing in things for name in (thing.name, *thing.synonyms)}


@functools.cache
def _plain_keys() -> set[str]:
    return set(map(name_key, catalogue()))


def _thing(row: dict[str, str]) -> Thing:
    def several(column: str) -> tuple[str, ...]:
        return tuple(filter(None, row[column].split(";")))

    return Thing(
        row["name"],
        several("synonyms"),
        several("kinds"),
        row["part_of"],
        tuple(float(row[side]) for side in ("length", "width", "height") if row[side]),
        several("stands"),
        float(row["elevation"]) if row["elevation"] else None,
        bool(row["built_in"]),
        int(row["las_code"]) if row["las_code"] else None,
        row["ifc_class"],
        several("lists"),
    )
