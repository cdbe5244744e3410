import dataclasses
import json

import numpy as np
import pytest

from tests.layouts import put
from zs3d_jax.data.generated import ROOM_CLASSES, SHAPE_CLASSES
from zs3d_jax.data.layouts import catalogue
from zs3d_jax.data.splits import (
    ClassName,
    Split,
    class_table,
    load_split,
    scored_shapes,
    shipped_splits,
    split_from_unseen,
)
from zs3d_jax.data.store import Rooms, Shapes
from zs3d_jax.io.errors import InputError


def shapes_of(classes, per_class=1):
    labels = np.repeat(np.arange(len(classes)), per_class)
    ids = tuple(map(str, range(len(labels))))
    return Shapes("things", None, False, tuple(classes), None, labels, np.ones(len(ids), bool), ids, "")


def rooms_of(classes):
    return Rooms("scans", None, False, tuple(classes), (), "", True, None, None, (), None)


def labels(side):
    return [name.label for name in side]


MODELNET, S3DIS, SCANNET = (
    shapes_of(catalogue.MODELNET40),
    rooms_of(catalogue.S3DIS),
    rooms_of(catalogue.SCANNET),
)
SHIPPED = {
    "modelnet10": (MODELNET, 30, 10),
    "mcgill": (MODELNET, 30, 14),
    "shrec2015": (MODELNET, 30, 30),
    "shrec11": (MODELNET, 30, 19),
    "scanobjectnn": (MODELNET, 26, 11),
    "s3dis_10_2": (S3DIS, 10, 2),
    "s3dis_8_4": (S3DIS, 8, 4),
    "s3dis_6_6": (S3DIS, 6, 6),
    "s3dis_3dgenz": (S3DIS, 9, 4),
    "scannet_16_3": (SCANNET, 16, 3),
    "scannet_13_6": (SCANNET, 13, 6),
    "scannet_10_9": (SCANNET, 10, 9),
    "scannet_3dgenz": (SCANNET, 16, 4),
    "demo_shapes": (shapes_of(SHAPE_CLASSES), 12, 4),
    "demo_rooms": (rooms_of(ROOM_CLASSES), 9, 2),
}


@pytest.mark.parametrize("name", shipped_splits())
def test_shipped_splits_have_their_sizes_and_survive_json(name):
    dataset, seen, unseen = SHIPPED[name]
    split = load_split(name, dataset)
    assert (len(split.seen), len(split.unseen)) == (seen, unseen) and split.source
    assert len({entry.words for entry in split.seen + split.unseen}) == seen + unseen
    assert Split.from_json(json.loads(json.dumps(split.to_json()))) == split


def test_every_shipped_word_has_a_real_vector(shared_data):
    known = {line.split(" ", 1)[0] for line in (shared_data / "vectors/glove.txt").read_text().splitlines()}
    splits = [load_split(name, dataset) for name, (dataset, _, _) in SHIPPED.items()]
    assert {entry.words for split in splits for entry in split.seen + split.unseen} <= known


def test_our_scene_splits_are_nested_and_say_they_are_ours():
    for names in (("s3dis_10_2", "s3dis_8_4", "s3dis_6_6"), ("scannet_16_3", "scannet_13_6", "scannet_10_9")):
        small, middle, large = (load_split(name, SHIPPED[name][0]) for name in names)
        assert set(small.unseen) < set(middle.unseen) < set(large.unseen)
        assert small.source == middle.source == large.source == "ours"


def test_clutter_is_left_out_unless_the_split_lists_it():
    theirs = load_split("s3dis_3dgenz", S3DIS)
    assert theirs.test_area == 1 and theirs.seen[class_table(theirs, S3DIS)[-1]].label == "clutter"
    assert class_table(load_split("s3dis_10_2", S3DIS), S3DIS)[-1] == -1
    scans = rooms_of(["Unlabeled", "wall", "other", "pipe"])
    assert class_table(split_from_unseen(["pipe"], scans), scans).tolist() == [-1, 0, -1, 1]
    assert class_table(split_from_unseen(["other"], scans), scans).tolist() == [-1, 0, 2, 1]
    assert labels(split_from_unseen(["a"], shapes_of(["a", "other"])).seen) == ["other"]


def test_classes_match_by_name_in_any_order_and_spelling():
    split = load_split("scannet_16_3", SCANNET)
    respelt = {"shower_curtain": "Shower Curtain", "refrigerator": "refridgerator"}
    other_tool = rooms_of([respelt.get(name, name) for name in SCANNET.classes[::-1]])
    assert class_table(split, other_tool).tolist() == class_table(split, SCANNET)[::-1].tolist()


@pytest.mark.parametrize(
    ("name", "classes"),
    [("mcgill", catalogue.MCGILL), ("shrec11", catalogue.SHREC11), ("scanobjectnn", catalogue.SCANOBJECTNN)],
)
def test_a_label_means_nothing_outside_its_dataset(name, classes):
    split = load_split(name, MODELNET)
    assert split == load_split(name, shapes_of(classes))
    on_modelnet, on_other = (set(class_table(split, data)) - {-1} for data in (MODELNET, shapes_of(classes)))
    assert on_modelnet == set(range(len(split.seen)))
    assert on_other == set(range(len(split.seen), len(split.seen + split.unseen)))


def test_modelnet10_on_its_own_gives_the_unseen_side():
    ten = shapes_of(catalogue.MODELNET10)
    assert class_table(load_split("modelnet10", ten), ten).tolist() == list(range(30, 40))


def test_mcgill_scores_the_last_third_there_and_the_marked_shapes_on_modelnet():
    mcgill = shapes_of(catalogue.MCGILL, 3)
    split = load_split("mcgill", mcgill)
    scored = scored_shapes(split, mcgill).reshape(-1, 3)
    assert scored.sum(axis=0).tolist() == [0, 0, 14] and not scored[0].any()
    assert scored_shapes(split, shapes_of(catalogue.MODELNET40, 3)).sum() == 90


@pytest.mark.parametrize(
    "content",
    [
        "bed\nnight_stand\n",
        "\ufeffNight Stand\r\n\r\n BED \r\n",
        "bed\rnightstand\rbed\r",
        "bed\r\nnight\xa0stand\r\n".encode("utf-16"),
        "bed, night stand # for the bedroom test",
        'sep=;\nClass name;\n"bed";\n"night_stand";\n;\n',
        "bed\tnight_stand\t",
        "Unseen: bed, night_stand",
        "unseen\nbed\nnight_stand",
        "- bed\n- night_stand",
    ],
)
def test_a_users_list_as_people_save_it(tmp_path, content):
    split = load_split(str(put(tmp_path / "custom.txt", content)), MODELNET)
    assert split == split_from_unseen(["bed", "night_stand"], MODELNET)
    assert labels(split.unseen) == ["bed", "night_stand"] and len(split.seen) == 38


def test_a_users_file_may_give_words_a_seen_list_and_an_area(tmp_path):
    path = put(tmp_path / "mine", "test_area: 2\n[seen]\nwall, clutter\n[unseen]\nboard = white board\n")
    seen = (ClassName("wall", "wall"), ClassName("clutter", "clutter"))
    assert load_split(str(path), S3DIS) == Split("mine", seen, (ClassName("board", "white board"),), 2)


def test_a_class_named_like_a_formula_is_only_a_name():
    assert split_from_unseen(["=1+1"], shapes_of(["=1+1", "a"])).unseen == (ClassName("=1+1", "=1+1"),)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("tabel\nwall\nunicorn", r"'tabel' \(did you mean 'table'\?\), 'unicorn'"),
        ("# nothing\n", "no unseen class"),
        ("[seen]\nwall\n[unseen]\nWall", "'wall' twice"),
        ("test_area: five\nwall", "Write a number"),
    ],
)
def test_a_faulty_file_names_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load_split(str(put(tmp_path / "mine.txt", content)), S3DIS)


@pytest.mark.parametrize(
    ("name", "dataset", "message"),
    [
        ("modelnet10", S3DIS, "is for objects, but scans holds rooms"),
        ("s3dis_10_2", MODELNET, "is for scenes, but things holds shapes"),
        ("s3dis_10_3", S3DIS, "did you mean 's3dis_10_2'"),
        ("mcgill", shapes_of(catalogue.SHREC11), "does not have: 'bird'"),
        ("", S3DIS, "no default split. List the unseen class names"),
    ],
)
def test_a_split_that_does_not_fit_the_data(name, dataset, message):
    with pytest.raises(InputError, match=message):
        load_split(name, dataset)


def test_an_empty_name_means_the_default():
    assert load_split("", dataclasses.replace(S3DIS, default_split="s3dis_8_4")).name == "s3dis_8_4"
