"""Sentence encoders, which embed any phrase."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import threadpoolctl

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log, track
from zs3d_jax.semantics import mpnet

MAX_TOKENS = 128
MANY_NAMES = 50  # More get a progress bar.
# A name's vector is the mean of these sentences' vectors.
PROMPTS = ("a {}", "a 3D model of a {}", "the shape of a {}", "a {} in a room")
ENCODERS = {
    "mpnet": ("sentence-transformers/all-mpnet-base-v2", "model.safetensors"),
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
}
NETWORK_FILES = ("onnx/model.onnx", "model.onnx", "model.safetensors")

Network = Callable[[list[Any]], list[np.ndarray]]  # Tokenized sentences -> (tokens, D) for each.


def encode(texts: Sequence[str], model: str, templates: Sequence[str] = PROMPTS) -> np.ndarray:
    """(n, D) float32 unit vectors from a key of `ENCODERS` or a model folder. Underscores read as spaces."""
    tokenizer, network = _load(*_model_files(model))

    # One name a call: a batch would make its last bits depend on its neighbours.
    def embed(text: str) -> np.ndarray:
        sentences = [tokenizer.encode(template.format(text.replace("_", " "))) for template in templates]
        return _unit(np.mean([_unit(states.mean(axis=0)) for states in network(sentences)], axis=0))

    # The products are small, and a pool of threads would spin beside JAX's.
    with threadpoolctl.threadpool_limits(1):
        watched = track(texts, "names") if len(texts) > MANY_NAMES else texts
        return np.array([embed(text) for text in watched], np.float32)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def _model_files(model: str) -> tuple[Path, Path]:
    if model in ENCODERS:
        repo, file = ENCODERS[model]
        return _hub_file(repo, "tokenizer.json"), _hub_file(repo, file)
    tokenizer = Path(model, "tokenizer.json")
    for file in NETWORK_FILES:
        if tokenizer.is_file() and Path(model, file).is_file():
            return tokenizer, Path(model, file)
    raise InputError(
        f"{model} is not a folder with tokenizer.json and model.onnx (or mpnet's model.safetensors). "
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


def _load(tokenizer_file: Path, network_file: Path) -> tuple[Any, Network]:
    import tokenizers

    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer_file))
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
        network = (_onnx_network if network_file.suffix == ".onnx" else _mpnet_network)(network_file)
        network([tokenizer.encode("a")])  # Another kind of model fails here.
    except Exception as error:  # these libraries raise direct subclasses of Exception
        raise InputError(
            f"Cannot load the text encoder in {tokenizer_file.parent}: {error}. Get a fresh copy of it. "
            "It must be a sentence encoder in ONNX form, or mpnet."
        ) from None
    return tokenizer, network


def _mpnet_network(file: Path) -> Network:
    import safetensors.numpy

    weights = safetensors.numpy.load_file(file)
    return lambda sentences: mpnet.token_states(weights, [tokens.ids for tokens in sentences])


@functools.lru_cache(maxsize=2)
def _onnx_network(file: Path) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    inputs = [node.name for node in session.get_inputs()]

    def token_states(tokens: Any) -> np.ndarray:
        feed = dict(
            input_ids=tokens.ids, attention_mask=tokens.attention_mask, token_type_ids=tokens.type_ids
        )
        states = session.run(None, {name: np.array([feed[name]], np.int64) for name in inputs})[0]
        return states.reshape(-1, states.shape[-1])

    return lambda sentences: [token_states(tokens) for tokens in sentences]
