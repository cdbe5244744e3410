"""The catalogue's own soundness, and how typed names find their rows."""

import collections

import pytest

from zs3d_jax.data.generated import GEOMETRY_CLASSES
from zs3d_jax.io.names import name_key
from zs3d_jax.semantics.catalogue import catalogue, covered, las_codes, names_in, things_named

THINGS = catalogue()


def read(name):
    return [thing.name for thing in things_named(name)]


def test_every_name_and_synonym_means_its_own_row_and_no_other():
    spellings = [(name, thing) for thing in THINGS.values() for name in (thing.name, *thing.synonyms)]
    assert max(collections.Counter(name_key(name) for name, _ in spellings).values()) == 1
    assert all(things_named(name) == (thing,) for name, thing in spellings)


def test_the_columns_hold_what_they_should():
    for thing in THINGS.values():
        assert {*thing.kinds, thing.part_of} - {""} <= THINGS.keys(), thing.name
        assert not any(thing in THINGS[kind].lineage for kind in thing.kinds), thing.name
        assert set(thing.stands) <= {"floor", "furniture", "wall", "ceiling", "outside"}, thing.name
        assert (len(thing.size), bool(thing.stands)) in ((3, True), (0, False)), thing.name
        assert all(side > 0 for side in thing.size) and (
            thing.size or thing.members or thing.name == "clutter"
        )
        assert thing.elevation is not None or thing.stands[:1] in ((), ("outside",)), thing.name
        assert thing.ifc_class[:3] in ("", "Ifc"), thing.name
    assert set(GEOMETRY_CLASSES) <= THINGS.keys()
    codes = [thing.las_code for thing in THINGS.values() if thing.las_code]
    assert len(set(codes)) == len(codes) and min(codes) == 64 and max(codes) < 192


def test_the_default_names_for_rooms_keep_their_labels():
    assert names_in("rooms")[:8] == ["ceiling", "floor", "wall", "beam", "column", "window", "door", "table"]
    assert all(any(THINGS[one].is_a(name) for one in GEOMETRY_CLASSES) for name in names_in("rooms"))


@pytest.mark.parametrize(
    ("meant", "typed"),
    [
        (
            "wall",
            "interior wall; Walls; the walls; load-bearing wall; Wall - Interior; wall_exterior; IfcWall",
        ),
        (
            "wall",
            "wall surface; wall of the room; wall 1 north; brick wall; A-WALL; Interior: Wall; wall panels",
        ),
        (
            "floor",
            "the floor; floor slab; floor plane; tile floor; floor tiles; ground floor; FLOOR (level 2)",
        ),
        ("ceiling", "ceiling slab; ceiling tiles; drop-in ceiling; suspended ceilings; ceiling boards"),
        ("door", "glass door; a door; door 2; door panel; sliding doors; door to the corridor; closed door"),
        ("window", "floor-to-ceiling window; bay windows"),
        ("chair", "a chair; Chairs; SM_Chair_01; a row of chairs; chair with wheels; chair (wooden)"),
        ("office chair", "desk chair; Task Chairs; chair_office; OfficeChair; black office chair"),
        ("table", "office table; tabletop; table for meetings; piece of table"),
        ("table lamp", "table lamp; small table lamps"),
        ("door handle", "door handle; brass door knobs"),
        ("wardrobe", "built-in wardrobe; walk in closet"),
        ("airplane", "paper plane"),
        ("bookcase", "shelves"),
    ],
)
def test_a_modifier_an_article_or_a_plural_changes_nothing(meant, typed):
    assert {name: read(name) for name in typed.split("; ")} == {name: [meant] for name in typed.split("; ")}


@pytest.mark.parametrize(
    "name",
    [
        "door stopper",
        "cabinet door",
        "car window",
        "non-floor",
        "4711",
        "M8",
        "other",
        "",
        "椅子",
        "a " * 5000,
    ],
    ids=lambda name: name[:12],
)
def test_a_modifier_alone_does_not_give_a_name_a_row(name):
    assert read(name) == []


def test_a_name_may_join_two_things():
    assert read("doors and windows") == read("Door/Window") == ["door", "window"]
    assert read("black and white chair") == ["chair"]


def test_a_broad_name_covers_the_kinds_that_no_narrower_name_does():
    furniture, chair, animal = (
        {thing.name for thing in kinds}
        for kinds in covered([things_named(name) for name in ("furniture", "chairs", "animal")])
    )
    assert {"sofa", "desk", "bunk bed"} <= furniture and not {"chair", "armchair", "dog"} & furniture
    assert "armchair" in chair and {"dog", "shark", "bee"} <= animal


def test_las_codes_are_fixed_then_spare_and_never_shared():
    assert las_codes(["interior wall", "Wall", "other", "107", "chairs"]) == [192, 66, 1, 193, 72]
    assert las_codes(["chairs", "interior wall"]) == [72, 66]
    assert las_codes([f"part {number}" for number in range(66)]) == [*range(192, 256), 1, 1]
