import hashlib
import shutil

import huggingface_hub
import jax
import numpy as np
import pytest

from zs3d_jax.data.figures import figure_of
from zs3d_jax.data.generated_solids import make_solid
from zs3d_jax.features import siglip
from zs3d_jax.features.drawing.views import PosedShape
from zs3d_jax.features.shape_pictures import MERGING
from zs3d_jax.features.siglip import Siglip, unit
from zs3d_jax.io.errors import InputError
from zs3d_jax.nn.siglip import Encoder, PoolingHead, TowerConfig, merged
from zs3d_jax.runtime.precision import PRECISIONS

SENTENCES = ["a photo of a red square", "A 3D render of a Night-stand, café!", "a long name " * 40]


def picture(height=224, width=224):
    pixels = np.random.default_rng(0).integers(200, 256, (height, width, 3), np.uint8)
    pixels[height // 4 : -height // 4, width // 4 : -width // 4] = (200, 20, 20)
    return pixels


def test_the_published_model_equals_the_reference(real_pictures):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    pytest.importorskip("sentencepiece")
    published = {"pretrained_model_name_or_path": siglip.REPOSITORY, "revision": siglip.REVISION}
    reference = transformers.SiglipModel.from_pretrained(**published)
    tokenizer = transformers.SiglipTokenizer.from_pretrained(**published)
    ids = tokenizer(SENTENCES, padding="max_length", truncation=True, return_tensors="pt").input_ids
    with torch.no_grad():
        expected = reference(ids, torch.tensor(picture() / 127.5 - 1).float().permute(2, 0, 1)[None])
    wanted = np.vstack([expected.text_embeds, expected.image_embeds])
    exact, fast = (
        np.vstack([model.embed_texts(SENTENCES), model.embed_pictures([picture()])])
        for model in (Siglip(precision=precision) for precision in PRECISIONS)
    )
    np.testing.assert_allclose(exact, wanted, atol=2e-5)
    assert (fast * wanted).sum(1).min() > 0.999 and np.abs(fast - exact).max(1).min() > 2e-5


def test_the_variable_chooses_the_precision_and_each_has_its_own_cache(monkeypatch):
    models = []
    for precision in ("float32", " BFloat16"):
        monkeypatch.setenv("ZS3D_PRECISION", precision)
        models.append(siglip.load_siglip())
    exact, fast = (model.embed_texts(["a sentence in two precisions"]) for model in models)
    assert fast.dtype == np.float32 and 0 < np.abs(exact - fast).max() < 0.02
    monkeypatch.setenv("ZS3D_PRECISION", "half")
    with pytest.raises(InputError, match=r"ZS3D_PRECISION is 'half'.*float32 or bfloat16"):
        siglip.load_siglip()


def test_the_published_model_knows_a_red_square_at_another_size(real_pictures):
    texts = real_pictures.embed_names(["blue square", "red_square", "red circle"], ["a photo of a {}"])
    assert (texts @ real_pictures.embed_pictures([picture(160, 192)])[0]).argmax() == 1


def test_merging_tokens_moves_the_published_models_embedding_little(real_pictures):
    solid = PosedShape(figure_of(make_solid(np.random.default_rng(0)), "z"))
    view = [solid.picture(solid.views[0])]
    assert (
        0.95 < real_pictures.embed_pictures(view, MERGING)[0] @ real_pictures.embed_pictures(view)[0] < 0.9999
    )


def test_merging_takes_the_nearest_tokens_and_copies_lose_nothing():
    distinct = np.random.default_rng(0).normal(size=(7, 8)).astype("f")
    tokens = distinct[[0, 3, 1, 1, 4, 0, 2, 5, 6]][None]  # The copies are of tokens that stay.
    fewer, sizes = merged(tokens[0], np.ones(9), 7)
    assert sorted(zip(fewer[:, 0].tolist(), sizes.tolist(), strict=True)) == sorted(
        zip(distinct[:, 0].tolist(), [2, 2, 1, 1, 1, 1, 1], strict=True)
    )
    config = TowerConfig(hidden_size=8, intermediate_size=8, num_hidden_layers=2, num_attention_heads=2)

    def sharp(module):
        return jax.tree.map(lambda w: 20 * w if w.ndim > 1 else w, module.init(jax.random.key(0), tokens))

    encoder, head = Encoder(config), PoolingHead(config)
    whole, less = (
        head.apply(sharp(head), *encoder.apply(sharp(encoder), tokens, how)) for how in ((), ((0, 0.75),))
    )
    np.testing.assert_allclose(less, whole, atol=1e-4)


def test_a_picture_of_one_patch_is_embedded_as_its_token(tiny_pictures):
    assert tiny_pictures.patch_tokens([picture(64, 96)]).shape[:2] == (1, 4 * 6)
    token = tiny_pictures.patch_tokens([picture(16, 16)])[0]
    expected = tiny_pictures.embed_pictures([picture(16, 16)])
    np.testing.assert_allclose(
        tiny_pictures.embed_tokens(token.repeat(70, 0)), expected.repeat(70, 0), atol=1e-5
    )


@pytest.mark.parametrize("count", [3, 4, 9])
def test_pictures_in_groups_get_the_embeddings_that_they_get_alone(tiny_pictures, count):
    pictures = np.random.default_rng(0).integers(256, size=(count, 32, 32, 3), dtype=np.uint8)
    alone = [tiny_pictures.embed_pictures([one], MERGING)[0] for one in pictures]
    np.testing.assert_allclose(tiny_pictures.embed_pictures(pictures, MERGING), alone, atol=1e-5)


def test_a_sentence_does_not_depend_on_its_neighbours(tiny_pictures, tmp_path, monkeypatch):
    together = tiny_pictures.embed_texts([*"abcde", "chair", "a"])
    monkeypatch.setenv("ZS3D_CACHE", str(tmp_path))
    np.testing.assert_array_equal(tiny_pictures.embed_texts(["chair", "a"]), together[5:])


def test_names_are_the_mean_of_their_prompts(tiny_pictures):
    expected = unit(tiny_pictures.embed_texts(["a night stand {}", "the night stand {}"]).sum(axis=0))
    vectors = tiny_pictures.embed_names(["Night_Stand {}", "night-stand {}"], ["a {}", "the {}"])
    np.testing.assert_allclose(vectors, [expected, expected], atol=1e-6)


def test_only_the_tower_that_is_needed_is_read(tiny_pictures):
    expected = tiny_pictures.embed_texts(["a kept sentence"])
    fresh = Siglip(tiny_pictures.folder)
    np.testing.assert_array_equal(fresh.embed_texts(["a kept sentence"]), expected)
    fresh.embed_pictures([picture()])
    assert list(fresh.towers) == ["vision"]


@pytest.mark.parametrize("name", siglip.FILES)
def test_a_missing_or_damaged_file_is_named(tiny_pictures, tmp_path, name):
    folder = shutil.copytree(tiny_pictures.folder, tmp_path / "model")
    (folder / name).write_text("cut off")
    with pytest.raises(InputError, match=f"{name} is not a sound file"):
        Siglip(folder).embed_texts(["chair"])
    (folder / name).unlink()
    with pytest.raises(InputError, match=f"has no {name}"):
        Siglip(folder).embed_texts(["chair"])


def test_the_published_weights_are_told_by_their_content_and_hashed_once(
    tiny_pictures, tmp_path, monkeypatch
):
    assert Siglip().is_published and not Siglip(tiny_pictures.folder).is_published
    weights = (tiny_pictures.folder / "model.safetensors").read_bytes()
    monkeypatch.setattr(siglip, "WEIGHTS_BYTES", len(weights))
    monkeypatch.setattr(siglip, "WEIGHTS_SHA256", hashlib.sha256(weights).hexdigest())
    copy, tuned = (shutil.copytree(tiny_pictures.folder, tmp_path / name) for name in ("copy", "tuned"))
    (tuned / "model.safetensors").write_bytes(weights[:-4] + bytes(4))
    for _ in range(2):
        assert Siglip(copy).is_published and Siglip(copy).identity == Siglip().identity
        assert not Siglip(tuned).is_published and Siglip(tuned).identity != Siglip().identity
        monkeypatch.setattr(siglip, "file_digest", None)


def test_a_folder_with_the_download_is_the_published_model(real_pictures):
    assert Siglip(real_pictures.file("model.safetensors").parent).is_published


def test_the_download_is_pinned_and_its_failure_says_what_to_do(monkeypatch):
    asked = []

    def refuse(*args, revision):
        asked.append(revision)
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *args, **kwargs: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    with pytest.raises(InputError, match=r"huggingface\.co.*ZS3D_SIGLIP"):
        Siglip().embed_pictures([picture()])
    assert asked == [siglip.REVISION]
