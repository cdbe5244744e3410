import dataclasses
import io
import json
import os
import re
import shutil
import sys
import types

import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy

from tests.models import downloaded
from zs3d_jax.io.downloads import hub_file
from zs3d_jax.io.errors import InputError
from zs3d_jax.semantics import text_encoder
from zs3d_jax.semantics.lexicon import Lexicon
from zs3d_jax.semantics.text_encoder import encode


def folder_of(model):
    return str(downloaded(lambda: text_encoder._model_files(model))[0].parent)


@pytest.fixture(scope="module")
def model_folder():
    return folder_of("minilm")


@pytest.fixture(scope="module")
def mpnet_folder():
    return folder_of("mpnet")


@pytest.fixture(scope="module")
def onnx_folder():
    """The export of MiniLM that earlier releases ran as `minilm`."""
    repo, revision = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
    files = downloaded(
        lambda: [hub_file(repo, name, revision, "skip") for name in ("tokenizer.json", "onnx/model.onnx")]
    )
    return str(files[0].parent)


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


def test_mpnet_gives_the_vectors_of_its_reference_implementation(mpnet_folder):
    # From transformers' MPNetModel, mean pooled. The long sentence reaches the buckets that far offsets share.
    expected = [[0.0289, -0.011236, 0.018748, -0.009725], [0.027516, -0.016374, -0.021369, 0.043968]]
    vectors = encode(["a sofa", "a low table beside a tall lamp, " * 12], mpnet_folder, ["{}"])
    np.testing.assert_allclose(vectors[:, :4], expected, atol=1e-5)
    total = vectors.sum(axis=0)
    together = encode([""], "mpnet", ["a sofa", "a low table beside a tall lamp, " * 12])[0]
    np.testing.assert_allclose(together, total / np.linalg.norm(total), atol=1e-5)


def test_a_run_that_had_minilm_in_onnx_form_takes_new_names_without_onnxruntime(onnx_folder, monkeypatch):
    names = ["sofa", "Café-Tisch 3000", "a low table beside a tall lamp, " * 30]
    earlier = Lexicon.build(onnx_folder, ["chair"])
    expected = earlier.embed(names)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    stored = Lexicon((dataclasses.replace(earlier.sources[0], model="minilm"),))
    np.testing.assert_allclose(stored.embed(names), expected, atol=1e-6)
    text_encoder._load.cache_clear()
    with pytest.raises(InputError, match=r"pip install 'zs3d_jax\[onnx\]'"):
        earlier.embed(["piano"])


@pytest.mark.parametrize("folder", ["model_folder", "mpnet_folder", "onnx_folder"])
def test_a_vector_does_not_depend_on_its_batch(folder, request):
    model = request.getfixturevalue(folder)
    batch = encode(["a very long name " * 200, "night_stand"], model)
    np.testing.assert_array_equal(batch[1:], encode(["night stand"], model))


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
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *args, **named: None)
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


@pytest.mark.parametrize("is_deeper", [False, True])
def test_the_weights_of_another_architecture_are_an_input_error(model_folder, tmp_path, is_deeper):
    shutil.copy(f"{model_folder}/tokenizer.json", tmp_path)
    weights = safetensors.numpy.load_file(f"{model_folder}/model.safetensors") if is_deeper else {}
    safetensors.numpy.save_file(
        weights | {"encoder.layer.6.output.dense.bias": np.zeros(3)}, tmp_path / "model.safetensors"
    )
    with pytest.raises(InputError, match="ONNX form, or mpnet"):
        encode(["chair"], str(tmp_path))


@pytest.mark.parametrize("model", text_encoder.ENCODERS)
def test_a_published_encoder_is_asked_for_at_a_fixed_commit(model, monkeypatch):
    revisions = []
    for function, answer in (("try_to_load_from_cache", None), ("hf_hub_download", "file")):
        monkeypatch.setattr(
            huggingface_hub,
            function,
            lambda *_, revision, answer=answer: revisions.append(revision) or answer,
        )
    text_encoder._model_files(model)
    assert len(revisions) == 4 and all(re.fullmatch("[0-9a-f]{40}", revision) for revision in revisions)


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail), ("", pytest.skip)])
def test_a_failed_download_fails_its_test_in_ci(ci, outcome, offline, monkeypatch):
    monkeypatch.setenv("CI", ci)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *args, **named: None)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as raised:
        folder_of("minilm")
    assert raised.type is outcome.Exception


STATES = np.array([[3.0, 0], [0, 1], [0, 2]])


@pytest.fixture
def made_up(model_folder, tmp_path, monkeypatch):
    """A folder whose network gives `STATES` for any sentence, and the list of the times that it was loaded."""
    loads = []
    shutil.copy(f"{model_folder}/tokenizer.json", tmp_path)
    (tmp_path / "model.onnx").touch()
    (tmp_path / "1_Pooling").mkdir()
    monkeypatch.setattr(
        text_encoder, "_onnx_network", lambda *_: loads.append(1) or (lambda texts: [STATES] * len(texts))
    )
    return loads


def test_an_encoder_is_loaded_once_until_its_files_change(made_up, tmp_path):
    encode(["a"], str(tmp_path))
    encode(["b"], str(tmp_path))
    assert len(made_up) == 1
    os.utime(tmp_path / "model.onnx", (1, 1))
    encode(["a"], str(tmp_path))
    assert len(made_up) == 2


@pytest.mark.parametrize(
    ("config", "direction"),
    [
        (None, [1, 1]),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, [1, 0]),
        ({"pooling_mode_max_tokens": True}, [3, 2]),
        ({"pooling_mode_weightedmean_tokens": True}, [3, 8]),
        ({"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True}, [3, 0, 1, 1]),
        ({"pooling_mode": "lasttoken"}, [0, 1]),
    ],
)
def test_a_folder_is_pooled_as_it_says(made_up, tmp_path, config, direction):
    if config:
        (tmp_path / "1_Pooling/config.json").write_text(json.dumps(config))
    np.testing.assert_allclose(encode(["a"], str(tmp_path))[0], direction / np.linalg.norm(direction), 1e-6)


def test_a_run_that_took_a_folder_s_mean_keeps_to_it(made_up, tmp_path):
    (source,) = Lexicon.build(str(tmp_path), ["chair"]).sources
    record = {key: value for key, value in dataclasses.asdict(source).items() if key != "own_pooling"}
    vectors, saved = record.pop("vectors"), io.BytesIO()
    np.savez(saved, vectors_0=vectors, sources=np.frombuffer(json.dumps([record]).encode(), np.uint8))
    (tmp_path / "1_Pooling/config.json").write_text('{"pooling_mode": "cls"}')
    np.testing.assert_array_equal(Lexicon.from_bytes(saved.getvalue()).embed(["sofa"]), vectors[:1])
    newer = Lexicon.from_bytes(Lexicon.build(str(tmp_path), ["chair"]).to_bytes())
    assert newer.embed(["sofa"]).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        (
            "modules.json",
            '[{"type": "sentence_transformers.models.Dense", "path": "2_Dense"}]',
            "Dense module",
        ),
        ("modules.json", '[{"type": "sentence_transformers.models.Pooling", "path": "gone"}]', "whole copy"),
        ("1_Pooling/config.json", '{"pooling_mode": "median"}', "median"),
        ("1_Pooling/config.json", "{", "whole copy"),
    ],
)
def test_pooling_that_cannot_be_followed_is_refused(made_up, tmp_path, file, content, cause):
    (tmp_path / file).write_text(content)
    with pytest.raises(InputError, match=cause):
        encode(["a"], str(tmp_path))


def test_an_onnx_file_that_pools_for_itself_is_used_as_it_is(model_folder, tmp_path, monkeypatch):
    outputs = {"token_embeddings": STATES[None], "sentence_embedding": np.array([[0.0, -2]])}
    session = types.SimpleNamespace(
        get_inputs=list,
        get_outputs=lambda: [types.SimpleNamespace(name=name) for name in outputs],
        run=lambda names, _feed: [outputs[name] for name in names],
    )
    monkeypatch.setattr("onnxruntime.InferenceSession", lambda *_, **__: session)
    shutil.copy(f"{model_folder}/tokenizer.json", tmp_path)
    (tmp_path / "model.onnx").touch()
    (tmp_path / "modules.json").write_text('[{"type": "models.Dense", "path": "2_Dense"}]')
    assert encode(["a"], str(tmp_path)).tolist() == [[0, -1]]
