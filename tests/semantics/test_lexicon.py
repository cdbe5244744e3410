import gzip
import zlib

import numpy as np
import pytest

from zs3d_jax.io import downloads
from zs3d_jax.io.errors import InputError
from zs3d_jax.semantics import word_table
from zs3d_jax.semantics.lexicon import Lexicon

COMMON = ["night", "stand", "Chair", "table", "lamp", "coffee", "bathtub", "TV"]
RARE = ["chair", "coffee_table", "Night_Stand", "ottoman", "bath", "tub"]


def vector(word, seed=0, width=8):
    return np.random.default_rng([seed, zlib.crc32(word.encode())]).normal(size=width)


def unit(values):
    return values / np.linalg.norm(values)


def write(path, words=(*COMMON, *RARE), **options):
    path.write_text("".join(f"{w} {' '.join(map(str, vector(w, **options)))}\n" for w in words))
    return str(path)


@pytest.fixture
def words(tmp_path, monkeypatch):
    monkeypatch.setattr(word_table, "COMMON_ROWS", len(COMMON))
    return write(tmp_path / "words.txt")


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("coffee table", ["coffee_table"]),
        ("night-stand", ["Night_Stand"]),
        ("nightstand", ["Night_Stand"]),
        ("Bath Tub", ["bathtub"]),
        (" table_lamp ", ["table", "lamp"]),
        ("tv stand", ["TV", "stand"]),
        ("Chair", ["chair"]),
    ],
)
def test_exact_row_then_joined_word_then_mean(words, name, rows):
    expected = unit(sum(unit(vector(row)) for row in rows))
    np.testing.assert_allclose(Lexicon.build(words, [name]).embed([name])[0], expected, atol=1e-3)


def test_the_exact_row_beats_the_joined_word(tmp_path):
    names = ["carpet", "car_pet"]
    lexicon = Lexicon.build(write(tmp_path / "w", names), [])
    np.testing.assert_allclose(lexicon.embed(names), [unit(vector(name)) for name in names], atol=1e-6)


@pytest.mark.parametrize("name", ["chair", "bath tub", "table lamp", "tv"])
def test_a_name_typed_later_embeds_as_if_it_had_been_a_class(words, name):
    later = Lexicon.from_bytes(Lexicon.build(words, ["ottoman"]).to_bytes())
    np.testing.assert_array_equal(later.embed(["lamp", name])[1:], Lexicon.build(words, [name]).embed([name]))


@pytest.mark.parametrize("name", ["coffee table", "Night Stand", "ottoman", "bath lamp"])
def test_a_row_that_was_not_kept_is_asked_for_and_never_replaced_by_a_mean(words, name):
    lexicon = Lexicon.from_bytes(Lexicon.build(words, ["lamp"]).to_bytes())
    with pytest.raises(InputError, match="--vectors"):
        lexicon.embed([name])
    np.testing.assert_array_equal(lexicon.embed([name], words), Lexicon.build(words, [name]).embed([name]))


def test_sources_are_concatenated_and_outlive_their_files(words, tmp_path):
    other = write(tmp_path / "other.txt", seed=1, width=5)
    built = Lexicon.build(f"{words}, {other}", ["ottoman", "lamp"])
    for path in tmp_path.iterdir():
        path.unlink()
    lexicon = Lexicon.from_bytes(built.to_bytes())
    vectors = lexicon.embed(["ottoman"])
    assert (lexicon.description, lexicon.widths) == ("words.txt+other.txt", (8, 5))
    assert (vectors.dtype, lexicon.embed([]).shape) == (np.float32, (0, 13))
    expected = [*unit(vector("ottoman")), *unit(vector("ottoman", 1, 5))]
    np.testing.assert_allclose(vectors[0], expected, atol=1e-3)


def test_all_unknown_names_are_in_one_error(words):
    with pytest.raises(InputError, match=r"'zorp', 'table blat', '_'.*--vectors"):
        Lexicon.build(words, ["zorp", "lamp", "table blat", "_"])


def test_a_zero_vector_is_never_returned(tmp_path):
    (tmp_path / "w").write_text("up 1 0\ndown -1 0\nnothing 0 0\n")
    with pytest.raises(InputError, match="'nothing', 'up down'"):
        Lexicon.build(str(tmp_path / "w"), ["nothing", "up down"])


def test_a_gzipped_or_longer_copy_is_the_same_source(words, tmp_path):
    write(tmp_path / "longer", [*COMMON, *RARE, "hassock"])
    (tmp_path / "copy.gz").write_bytes(gzip.compress((tmp_path / "longer").read_bytes()))
    vectors = Lexicon.build(words, []).embed(["hassock"], str(tmp_path / "copy.gz"))
    np.testing.assert_allclose(vectors[0], unit(vector("hassock")), atol=1e-3)


def test_other_sources_are_refused(words, tmp_path):
    lexicon = Lexicon.build(words, ["lamp"])
    others = [
        write(tmp_path / "retrained", seed=1),
        write(tmp_path / "narrow", width=4),
        write(tmp_path / "shortened", [*COMMON, "chair"]),
        f"{words},{words}",
        "minilm",
    ]
    for spec in others:
        with pytest.raises(InputError, match=r"trained with words\.txt"):
            lexicon.embed(["lamp"], spec)


@pytest.mark.parametrize(("spec", "cause"), [(" , ", "is empty"), ("glov", "did you mean 'glove'")])
def test_a_bad_spec_lists_the_choices(spec, cause):
    with pytest.raises(InputError, match=f"{cause}.*minilm"):
        Lexicon.build(spec, ["chair"])


def test_a_named_file_is_fetched(words, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "fetch", {"glove": tmp_path / "words.txt"}.get)
    lexicon = Lexicon.build("glove", ["lamp"])
    assert lexicon.description == "glove"
    np.testing.assert_array_equal(lexicon.embed(["tub"], "glove"), lexicon.embed(["tub"], words))


@pytest.mark.parametrize("length", [0, 3, 200, -10])
def test_damaged_bytes_are_an_input_error(words, length):
    with pytest.raises(InputError, match="damaged"):
        Lexicon.from_bytes(Lexicon.build(words, []).to_bytes()[:length])


def test_spellings_agree_on_real_vectors(shared_data):
    spec = ",".join(str(shared_data / "vectors" / name) for name in ("word2vec.txt", "glove.txt"))
    vectors = Lexicon.build(spec, ["chair"]).embed(["Night Stand", "night_stand", "nightstand"])
    assert vectors.shape == (3, 600)
    assert (vectors == vectors[0]).all()


def test_a_labelled_class_needs_no_word_and_a_new_name_does(words, caplog):
    built = Lexicon.build(words, ["lamp", "zq107", "zq108"], labelled=["lamp", "zq107", "zq108"])
    vectors = Lexicon.from_bytes(built.to_bytes()).embed(["lamp", "ZQ107", "zq108"], words)
    np.testing.assert_array_equal(vectors[:1], Lexicon.build(words, ["lamp"]).embed(["lamp"]))
    np.testing.assert_array_equal(vectors[1:], built.embed(["zq107", "zq108"]))
    assert vectors[1] @ vectors[2] < 0.9 and "no vector for 'zq107', 'zq108'" in caplog.text
    with pytest.raises(InputError, match="'zq108'"):
        Lexicon.build(words, ["zq107", "zq108"], labelled=["zq107"])
