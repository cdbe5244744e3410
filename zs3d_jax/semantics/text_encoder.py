"""Sentence encoders, which embed any phrase."""

import functools
import importlib.util
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.io.downloads import hub_file
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.process import one_blas_thread
from zs3d_jax.io.progress import track
from zs3d_jax.semantics import bert
from zs3d_jax.semantics.pooling import MEAN, pool, pooling_of

MAX_TOKENS = 128  # A longer sentence is cut off.
MANY_NAMES = 50  # More names than this get a progress bar.
# A name's vector is the mean of these sentences' vectors.
PROMPTS = ("a {}", "a 3D model of a {}", "the shape of a {}", "a {} in a room")
# Mean-pooled models on Hugging Face. Each is pinned to a commit, since a run needs the same vectors later.
ENCODERS = {
    "mpnet": ("sentence-transformers/all-mpnet-base-v2", "e8c3b32edf5434bc2275fc9bab85f82640a19130"),
    "minilm": ("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"),
}
TOKENIZER_FILE, WEIGHTS_FILE = "tokenizer.json", "model.safetensors"
NETWORK_FILES = ("onnx/model.onnx", "model.onnx", WEIGHTS_FILE)
POOLED_OUTPUT = "sentence_embedding"  # Of an ONNX file that holds the whole model, with its pooling.

Network = Callable[[list[Any]], list[np.ndarray]]  # Tokenized sentences -> (tokens, D) or (D,) for each.


def encode(
    texts: Sequence[str], model: str, templates: Sequence[str] = PROMPTS, own_pooling: bool = True
) -> np.ndarray:
    """(n, D) float32 unit vectors from a key of `ENCODERS` or a model folder. Underscores read as spaces.

    A folder's model is pooled as the folder says, or by the mean without `own_pooling`.
    """
    files = _model_files(model)
    source = (*files, own_pooling, tuple(file.stat().st_mtime_ns for file in files))
    is_pooled = _load(*source)[2]
    modes = pooling_of(Path(model)) if own_pooling and not is_pooled and model not in ENCODERS else MEAN
    with one_blas_thread():
        watched = track(texts, "names") if len(texts) > MANY_NAMES else texts
        return np.array([_embed(text, tuple(templates), modes, source) for text in watched], np.float32)


@functools.lru_cache(maxsize=4096)
def _embed(
    text: str, templates: tuple[str, ...], modes: tuple[str, ...], source: tuple[Any, ...]
) -> np.ndarray:
    """One name a call: a batch would make its last bits depend on its neighbours."""
    tokenizer, network, is_pooled = _load(*source)
    sentences = [tokenizer.encode(template.format(text.replace("_", " "))) for template in templates]
    vectors = [states if is_pooled else pool(states, modes) for states in network(sentences)]
    return _unit(np.mean([_unit(vector) for vector in vectors], axis=0))


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def _model_files(model: str) -> tuple[Path, Path]:
    if model in ENCODERS:
        repo, revision = ENCODERS[model]
        fix = "give --vectors a folder with a copy of that model, or a word2vec or GloVe file"
        return hub_file(repo, TOKENIZER_FILE, revision, fix), hub_file(repo, WEIGHTS_FILE, revision, fix)
    tokenizer = Path(model, TOKENIZER_FILE)
    for file in NETWORK_FILES:
        if tokenizer.is_file() and Path(model, file).is_file():
            return tokenizer, Path(model, file)
    raise InputError(
        f"{model} is not a folder with tokenizer.json and model.onnx (or the model.safetensors of mpnet or minilm). "
        f"Give --vectors such a folder, a word-vector file, or one of: {', '.join(ENCODERS)}."
    )


@functools.lru_cache(maxsize=2)
def _load(
    tokenizer_file: Path, network_file: Path, own_pooling: bool, _file_times: tuple[int, ...]
) -> tuple[Any, Network, bool]:
    """The tokenizer, the network, and whether that pools. They stay in memory until their files change."""
    import tokenizers

    is_onnx = network_file.suffix == ".onnx"
    if is_onnx and not importlib.util.find_spec("onnxruntime"):
        raise InputError(
            f"{network_file} is ONNX, which needs the extra `onnx`: pip install 'zs3d_jax[onnx]'."
        )
    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer_file))
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
        network = _onnx_network(network_file, own_pooling) if is_onnx else _bert_network(network_file)
        (states,) = network([tokenizer.encode("a")])  # Another kind of model fails here.
    except Exception as error:  # These libraries raise direct subclasses of Exception.
        raise InputError(
            f"Cannot load the text encoder in {tokenizer_file.parent}: {error}. Get a fresh copy of it. "
            "It must be a sentence encoder in ONNX form, or mpnet or minilm."
        ) from None
    return tokenizer, network, states.ndim == 1


def _bert_network(file: Path) -> Network:
    import safetensors.numpy

    weights = safetensors.numpy.load_file(file)
    return lambda sentences: bert.token_states(weights, [tokens.ids for tokens in sentences])


def _onnx_network(file: Path, own_pooling: bool) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    inputs, outputs = (
        [node.name for node in nodes] for nodes in (session.get_inputs(), session.get_outputs())
    )
    output = POOLED_OUTPUT if own_pooling and POOLED_OUTPUT in outputs else outputs[0]

    def states(tokens: Any) -> np.ndarray:
        feed = dict(
            input_ids=tokens.ids, attention_mask=tokens.attention_mask, token_type_ids=tokens.type_ids
        )
        return session.run([output], {name: np.array([feed[name]], np.int64) for name in inputs})[0][0]

    return lambda sentences: [states(tokens) for tokens in sentences]
