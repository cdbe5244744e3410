import huggingface_hub
import numpy as np
import pytest

from zs3d_jax.errors import InputError
from zs3d_jax.semantics import text_encoder
from zs3d_jax.semantics.lexicon import Lexicon
from zs3d_jax.semantics.text_encoder import encode


@pytest.fixture(scope="module")
def model_folder():
    try:
        return str(text_encoder._model_files("minilm")[0].parent)
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture
def offline(monkeypatch):
    def refuse(*args, **kwargs):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)


def test_the_cached_model_puts_synonyms_together_with_no_network(model_folder, offline):
    sofa, couch, airplane = encode(["sofa", "couch", "airplane"], "minilm")
    assert sofa.shape == (384,)
    assert sofa @ sofa == pytest.approx(1)
    assert sofa @ couch > sofa @ airplane + 0.3


def test_a_vector_does_not_depend_on_its_batch(model_folder):
    batch = encode(["a very long name " * 200, "night_stand"], "minilm")
    np.testing.assert_array_equal(batch[1:], encode(["night stand"], "minilm"))


def test_prompts_are_averaged_and_a_run_keeps_its_own(model_folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("zs3d_jax.semantics.text_encoder.PROMPTS", ("{}", "a {}"))
        lexicon = Lexicon.from_bytes(Lexicon.build("minilm", []).to_bytes())
    total = encode(["sofa", "a sofa"], "minilm", ["{}"]).sum(axis=0)
    np.testing.assert_allclose(lexicon.embed(["sofa"])[0], total / np.linalg.norm(total), atol=1e-6)


def test_a_folder_serves_as_the_model(model_folder):
    expected = encode(["bean bag"], model_folder)
    lexicon = Lexicon.build(model_folder, ["chair"])
    np.testing.assert_array_equal(lexicon.embed(["Bean_Bag"]), expected)
    np.testing.assert_array_equal(lexicon.embed(["bean bag"], "minilm"), expected)


def test_a_run_s_names_need_no_model_and_others_say_how_to_get_it(model_folder, offline, monkeypatch):
    saved, expected = Lexicon.build("minilm", ["night_stand"]).to_bytes(), encode(["night stand"], "minilm")
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *args: None)
    lexicon = Lexicon.from_bytes(saved)
    assert (lexicon.embed(["Night Stand", "nightstand"]) == expected).all()
    with pytest.raises(InputError, match=r"huggingface\.co.*--vectors"):
        lexicon.embed(["sofa"])


def test_another_encoder_is_refused(model_folder, monkeypatch):
    lexicon = Lexicon.build("minilm", ["chair"])
    monkeypatch.setattr(text_encoder, "encode", lambda *args: np.roll(encode(*args), 1, axis=1))
    with pytest.raises(InputError, match="does not hold the same vectors"):
        lexicon.embed(["sofa"])


def test_a_folder_without_a_sound_model_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match=r"tokenizer\.json and model\.onnx"):
        Lexicon.build(str(tmp_path), ["chair"])
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).write_text("cut off")
    with pytest.raises(InputError, match="Cannot load the text encoder"):
        Lexicon.build(str(tmp_path), ["chair"])
