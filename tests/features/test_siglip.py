import shutil

import huggingface_hub
import numpy as np
import pytest

from zs3d_jax.features import siglip
from zs3d_jax.features.siglip import Siglip, unit
from zs3d_jax.io.errors import InputError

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
    np.testing.assert_allclose(real_pictures.embed_texts(SENTENCES), expected.text_embeds, atol=2e-5)
    np.testing.assert_allclose(real_pictures.embed_pictures([picture()]), expected.image_embeds, atol=2e-5)


def test_the_published_model_knows_a_red_square_at_another_size(real_pictures):
    texts = real_pictures.embed_names(["blue square", "red_square", "red circle"], ["a photo of a {}"])
    assert (texts @ real_pictures.embed_pictures([picture(160, 192)])[0]).argmax() == 1


def test_a_picture_of_one_patch_is_embedded_as_its_token(tiny_pictures):
    assert tiny_pictures.patch_tokens(picture(64, 96)).shape[:2] == (4, 6)
    token = tiny_pictures.patch_tokens(picture(16, 16))[0]
    expected = tiny_pictures.embed_pictures([picture(16, 16)])
    np.testing.assert_allclose(
        tiny_pictures.embed_tokens(token.repeat(70, 0)), expected.repeat(70, 0), atol=1e-5
    )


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
