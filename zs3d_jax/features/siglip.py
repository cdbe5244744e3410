"""The pretrained image-text model: its files, and unit embeddings of sentences and pictures."""

import dataclasses
import functools
import itertools
import json
import os
import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util

from zs3d_jax.features.space import unit
from zs3d_jax.io.cache import cached_arrays, content_key, file_digest, load_arrays, store_arrays
from zs3d_jax.io.code_digest import code_digest
from zs3d_jax.io.downloads import hub_file
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import plain_name
from zs3d_jax.nn.clouds import on_cpu
from zs3d_jax.nn.siglip import ImageTower, Merging, TextTower, TowerConfig
from zs3d_jax.runtime.inference import UNSPLIT, Batcher, Replicas, batch_for_device
from zs3d_jax.runtime.precision import chosen_precision
from zs3d_jax.runtime.threads import ahead, in_threads

REPOSITORY = "google/siglip-base-patch16-224"
REVISION = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
WEIGHTS_BYTES = 812_672_320
WEIGHTS_SHA256 = "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8"
FOLDER_VARIABLE = "ZS3D_SIGLIP"  # Names a folder with FILES, to use in place of the download.
FILES = ("config.json", "tokenizer.json", "model.safetensors")
# Each call has one of these sizes, so it compiles once and no result depends on its neighbours.
SENTENCES_PER_CALL, TOKENS_PER_CALL = 4, 64
PICTURES_PER_CALL = 4


def load_siglip() -> "Siglip":
    """The published model, or the one in `$ZS3D_SIGLIP`. Nothing is read until it is needed, and then once."""
    return _siglip(os.environ.get(FOLDER_VARIABLE) or None, chosen_precision())


@functools.lru_cache(maxsize=2)
def _siglip(folder: str | None, precision: str) -> "Siglip":
    return Siglip(Path(folder).expanduser() if folder else None, precision)


def picture_groups(items: Any) -> list[Any]:
    """What a thread encodes in one call. A CPU gains from a few pictures, and an accelerator joins its threads' own."""
    size = PICTURES_PER_CALL if on_cpu() else 1
    whole = len(items) // size * size  # The rest go singly, so that only two sizes are compiled.
    return [
        items[start:end]
        for start, end in itertools.pairwise([*range(0, whole, size), *range(whole, len(items) + 1)])
    ]


class Siglip:
    """Embeddings are float32 unit vectors of one space, so a product of two is their cosine."""

    def __init__(self, folder: Path | None = None, precision: str = "") -> None:
        self.folder, self.precision, self._lock = folder, precision or chosen_precision(), threading.Lock()
        self.towers: dict[str, tuple[nn.Module, Replicas]] = {}  # Those that have been read.
        self._batchers: dict[tuple[Any, ...], Batcher] = {}

    @functools.cached_property
    def is_published(self) -> bool:
        """Whether the weights are those that the shipped vectors and centres were made with, wherever they lie."""
        if self.folder is None:
            return True
        if (weights := self.file("model.safetensors")).stat().st_size != WEIGHTS_BYTES:
            return False
        # Hashing takes seconds, so it is done once for each file.
        kept = cached_arrays("digests", _stamp(weights), lambda: {"sha256": np.array(file_digest(weights))})
        return kept["sha256"].item() == WEIGHTS_SHA256

    @functools.cached_property
    def identity(self) -> str:
        """Tells one model from another in a cache's keys."""
        weights = REVISION if self.is_published else _stamp(self.file("model.safetensors"))
        return f"{weights} {self.precision}"

    @functools.cached_property
    def image_config(self) -> TowerConfig:
        return self._config("vision_config")

    def embed_texts(self, sentences: Sequence[str]) -> np.ndarray:
        """(S, D) for English sentences. Results are kept on disk, so each is computed once."""
        code = code_digest(__name__)
        keys = {sentence: content_key(code, self.identity, sentence) for sentence in sentences}
        known = {
            sentence: found for sentence, key in keys.items() if (found := load_arrays("sentences", key))
        }
        new = [sentence for sentence in keys if sentence not in known]
        size = batch_for_device(SENTENCES_PER_CALL)

        def embed(batch: list[str]) -> np.ndarray:
            ids = np.array([tokens.ids for tokens in map(self._tokenizer.encode, batch)], np.int32)
            return unit(np.asarray(_run(*self._text_tower, "__call__", np.resize(ids, (size, ids.shape[1])))))

        batches = [new[start : start + size] for start in range(0, len(new), size)]
        for batch, vectors in zip(batches, in_threads(embed, batches, "Reading names"), strict=True):
            for sentence, vector in zip(batch, vectors, strict=False):
                known[sentence] = {"vector": vector}
                store_arrays("sentences", keys[sentence], known[sentence])
        return np.array([known[sentence]["vector"] for sentence in sentences])

    def embed_names(self, names: Sequence[str], prompts: Sequence[str]) -> np.ndarray:
        """(C, D): the mean over prompts such as "a photo of a {}". Underscores and hyphens read as spaces."""
        vectors = self.embed_texts([prompt.format(plain_name(name)) for name in names for prompt in prompts])
        return unit(vectors.reshape(len(names), len(prompts), -1).mean(axis=1))

    def embed_pictures(
        self, pictures: Sequence[np.ndarray] | np.ndarray, merging: Merging = ()
    ) -> np.ndarray:
        """(H, W, 3) uint8 pictures -> (B, D). Sides are multiples of 16, and 224 is what the model knows."""
        encode = functools.partial(self._encode, method="__call__", merging=merging)
        return unit(np.concatenate(list(ahead(encode, picture_groups(pictures)))))

    def patch_tokens(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        """One of `picture_groups`, (B, H, W, 3) uint8 -> (B, P, D) row by row, for `embed_tokens`."""
        return self._encode(pictures, "tokens")

    def embed_tokens(self, means: np.ndarray) -> np.ndarray:
        """(R, D) weighted means of patch tokens -> (R, D): the head, with those weights as its attention."""
        calls = max(1, -(-len(means) // TOKENS_PER_CALL))
        padded = np.resize(means.astype(np.float32), (calls, TOKENS_PER_CALL, 1, means.shape[1]))
        return unit(np.concatenate([_run(*self._image_tower, "pool", rows) for rows in padded])[: len(means)])

    def _encode(self, pictures: Sequence[np.ndarray], method: str, merging: Merging = ()) -> np.ndarray:
        def run(batch: np.ndarray) -> Any:
            tower, parameters = self._image_tower
            found = _run(tower.clone(merging=merging), parameters, method, np.concatenate(batch))
            return np.asarray(found).reshape(len(batch), -1, *found.shape[1:])

        group, size = np.stack(pictures), batch_for_device(1)
        return self._batchers.setdefault((method, merging, group.shape, size), Batcher(run, size))(group)

    @property
    def _image_tower(self) -> tuple[nn.Module, Any]:
        return self._tower(ImageTower, "vision")

    @property
    def _text_tower(self) -> tuple[nn.Module, Any]:
        return self._tower(TextTower, "text")

    def _tower(self, module: type[ImageTower | TextTower], name: str) -> tuple[nn.Module, Any]:
        with self._lock:  # Threads would each read a copy.
            if name not in self.towers:
                self.towers[name] = (
                    module(self._config(f"{name}_config")),
                    Replicas(self._parameters(f"{name}_model.")),
                )
        tower, replicas = self.towers[name]
        return tower, next(replicas)

    @functools.cached_property
    def _tokenizer(self) -> Any:
        import tokenizers

        path, length = self.file("tokenizer.json"), self._config("text_config").max_position_embeddings
        try:
            tokenizer = tokenizers.Tokenizer.from_file(str(path))
        except Exception as error:  # the library raises Exception itself
            raise _damaged(path, error) from None
        tokenizer.enable_truncation(length)
        tokenizer.enable_padding(length=length, pad_id=tokenizer.token_to_id("</s>"))
        return tokenizer

    def _config(self, tower: str) -> TowerConfig:
        path = self.file("config.json")
        try:
            given = json.loads(path.read_bytes())[tower]
        except (ValueError, KeyError) as error:
            raise _damaged(path, error) from None
        return TowerConfig(
            **{f.name: given[f.name] for f in dataclasses.fields(TowerConfig) if f.name in given}
        )

    def _parameters(self, prefix: str) -> Any:
        """One tower's tensors, as its module's tree. The other tower's are not read."""
        import safetensors

        path = self.file("model.safetensors")
        try:
            with safetensors.safe_open(path, "numpy") as file:
                names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
                tensors = {
                    (own := _parameter_name(name.removeprefix(prefix))): self.stored(
                        own, file.get_tensor(name)
                    )
                    for name in names
                }
        except safetensors.SafetensorError as error:
            raise _damaged(path, error) from None
        if not tensors:
            raise _damaged(path, f"it has no {prefix}")
        return traverse_util.unflatten_dict(tensors, sep=".")

    def stored(self, name: str, tensor: np.ndarray) -> jax.Array:
        """The encoder's matrices do nearly all the work, so they alone take the model's precision."""
        is_matrix = name.startswith("encoder.") and tensor.ndim == 2
        return jnp.asarray(tensor, self.precision if is_matrix else jnp.float32)

    def file(self, name: str) -> Path:
        if self.folder is None:
            return _download()[name]
        if not (self.folder / name).is_file():
            raise InputError(
                f"${FOLDER_VARIABLE} is {self.folder}, which has no {name}. Unset it, or give a folder with "
                f"{', '.join(FILES)} from https://huggingface.co/{REPOSITORY}."
            )
        return self.folder / name


@functools.partial(jax.jit, static_argnums=(0, 2), compiler_options=UNSPLIT)
def _run(tower: nn.Module, parameters: Any, method: str, *inputs: Any) -> Any:
    return tower.apply({"params": parameters}, *inputs, method=method)


def _stamp(path: Path) -> str:
    return f"{path.resolve()} {path.stat().st_size} {path.stat().st_mtime_ns}"


def _parameter_name(name: str) -> str:
    """The checkpoint nests a few tensors one level deeper than the modules do."""
    name = re.sub(r"^embeddings\.(\w+)\.", r"\1_", name)
    return name.replace("layers.", "layers_").replace("head.attention.", "head.")


def _download() -> dict[str, Path]:
    """All the files at once, so that everything works offline afterwards. The hub's client draws the progress."""
    fix = f"set ${FOLDER_VARIABLE} to a folder with {', '.join(FILES)}"
    return {name: hub_file(REPOSITORY, name, REVISION, fix) for name in FILES}


def _damaged(path: Path, cause: object) -> InputError:
    return InputError(
        f"{path} is not a sound file of {REPOSITORY} ({cause}). Delete it and get a fresh copy."
    )
