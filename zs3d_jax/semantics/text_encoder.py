"""Sentence encoders in ONNX form, which embed any phrase."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.errors import InputError
from zs3d_jax.progress import log

MAX_TOKENS = 128


@dataclasses.dataclass(frozen=True)
class Encoder:
    repo: str
    onnx_file: str = "onnx/model.onnx"


# A name's vector is the mean of these sentences' vectors.
PROMPTS = ("a {}", "a 3D model of a {}", "the shape of a {}", "a {} in a room")
ENCODERS = {"minilm": Encoder("Xenova/all-MiniLM-L6-v2")}


def encode(texts: Sequence[str], model: str, templates: Sequence[str] = PROMPTS) -> np.ndarray:
    """(n, D) float32 unit vectors from a key of `ENCODERS` or a model folder. Underscores read as spaces."""
    tokenizer, session = _load(*_model_files(model))
    inputs = [node.name for node in session.get_inputs()]

    # One sentence a call: padding would make a name's last bits depend on its neighbours.
    def embed(sentence: str) -> np.ndarray:
        tokens = tokenizer.encode(sentence)
        feed = dict(
            input_ids=tokens.ids, attention_mask=tokens.attention_mask, token_type_ids=tokens.type_ids
        )
        states = session.run(None, {name: np.array([feed[name]], np.int64) for name in inputs})[0]
        return _unit(states.reshape(-1, states.shape[-1]).mean(axis=0))

    means = [np.mean([embed(p.format(text.replace("_", " "))) for p in templates], axis=0) for text in texts]
    return np.array([_unit(mean) for mean in means], np.float32)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def _model_files(model: str) -> tuple[Path, Path]:
    if model in ENCODERS:
        encoder = ENCODERS[model]
        return _hub_file(encoder.repo, "tokenizer.json"), _hub_file(encoder.repo, encoder.onnx_file)
    tokenizer = Path(model, "tokenizer.json")
    for network in (Path(model, "onnx", "model.onnx"), Path(model, "model.onnx")):
        if tokenizer.is_file() and network.is_file():
            return tokenizer, network
    raise InputError(
        f"{model} is not a folder with tokenizer.json and model.onnx (or onnx/model.onnx). "
        f"Give --vectors such a folder, a word-vector file, or one of: {', '.join(ENCODERS)}."
    )


def _hub_file(repo: str, file: str) -> Path:
    import huggingface_hub

    if isinstance(cached := huggingface_hub.try_to_load_from_cache(repo, file), str):
        return Path(cached)
    log.info("Downloading %s of %s from huggingface.co", file, repo)
    try:
        return Path(huggingface_hub.hf_hub_download(repo, file))
    except Exception as error:  # the client passes on its HTTP library's errors, which share no base
        raise InputError(
            f"Cannot get {file} of {repo} from huggingface.co ({type(error).__name__}). Check the "
            "connection, or give --vectors a folder with a copy of that model, or a word2vec or GloVe file."
        ) from None


@functools.lru_cache(maxsize=2)
def _load(tokenizer_file: Path, onnx_file: Path) -> tuple[Any, Any]:
    import onnxruntime
    import tokenizers

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # names are a few tokens long, and a pool would spin beside JAX's
    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer_file))
        session = onnxruntime.InferenceSession(onnx_file, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # both libraries raise direct subclasses of Exception
        raise InputError(
            f"Cannot load the text encoder in {tokenizer_file.parent}: {error}. Get a fresh copy of it."
        ) from None
    if not {node.name for node in session.get_inputs()} <= {"input_ids", "attention_mask", "token_type_ids"}:
        raise InputError(f"{onnx_file} is not a sentence encoder. Use one such as {ENCODERS['minilm'].repo}.")
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    return tokenizer, session
