import numpy as np
import pytest

from tests.layouts import put
from zs3d_jax.semantics import word_table


@pytest.mark.parametrize("name", ["car_(sedan)", "Car [sedan]", "car/sedan", "car, sedan"])
def test_punctuation_separates_words_unless_the_file_has_the_exact_row(tmp_path, monkeypatch, name):
    monkeypatch.setattr(word_table, "COMMON_ROWS", 1)
    path = put(tmp_path / "words.txt", "the 1 1 1\ncar 1 0 0\nsedan 0 1 0\nbed_(car) 0 0 1\nbed 1 0 0\n")
    table = word_table.WordTable.read(path, "words", [name, "bed"])
    np.testing.assert_allclose(table.look_up(name), [0.707, 0.707, 0], atol=1e-3)
    assert table.look_up("bed (car)") is None  # Its row was left out, so the mean would be wrong.
    assert table.extended(path, ["bed (car)"]).look_up("bed (car)").tolist() == [0, 0, 1]
