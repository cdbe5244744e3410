"""A random image-text model in the published layout, small enough to run in any test."""

import json

import numpy as np
import safetensors.numpy
import tokenizers

WIDTH, HIDDEN, LENGTH = 32, 48, 64
TOWER = {"hidden_size": WIDTH, "intermediate_size": HIDDEN, "num_hidden_layers": 1, "num_attention_heads": 2}


def write(folder):
    letters = ["<pad>", "</s>", "<unk>", *" abcdefghijklmnopqrstuvwxyz0123456789"]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram([(letter, 0.0) for letter in letters], 2))
    tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    tokenizer.save(str(folder / "tokenizer.json"))
    text = TOWER | {"vocab_size": len(letters), "bos_token_id": None, "eos_token_id": 1}
    config = {"model_type": "siglip", "text_config": text, "vision_config": TOWER}
    (folder / "config.json").write_text(json.dumps(config))
    safetensors.numpy.save_file(tensors(len(letters)), folder / "model.safetensors")
    return folder


def tensors(vocabulary):
    square, mlp = (WIDTH, WIDTH), {"mlp.fc1": (HIDDEN, WIDTH), "mlp.fc2": (WIDTH, HIDDEN)}
    block = {f"self_attn.{part}_proj": square for part in ("q", "k", "v", "out")} | mlp
    block |= {"layer_norm1": (WIDTH,), "layer_norm2": (WIDTH,)}
    head = {"attention.out_proj": square, "layernorm": (WIDTH,)} | mlp
    layers = {
        **{
            f"{tower}_model.encoder.layers.0.{k}": v for tower in ("text", "vision") for k, v in block.items()
        },
        **{f"vision_model.head.{name}": shape for name, shape in head.items()},
        "vision_model.embeddings.patch_embedding": (WIDTH, 3, 16, 16),
        "vision_model.post_layernorm": (WIDTH,),
        "text_model.final_layer_norm": (WIDTH,),
        "text_model.head": square,
    }
    shapes = {
        **{f"{name}.weight": shape for name, shape in layers.items()},
        **{f"{name}.bias": shape[:1] for name, shape in layers.items()},
        "vision_model.embeddings.position_embedding.weight": (196, WIDTH),
        "vision_model.head.probe": (1, 1, WIDTH),
        "vision_model.head.attention.in_proj_weight": (3 * WIDTH, WIDTH),
        "vision_model.head.attention.in_proj_bias": (3 * WIDTH,),
        "text_model.embeddings.position_embedding.weight": (LENGTH, WIDTH),
        "text_model.embeddings.token_embedding.weight": (vocabulary, WIDTH),
        "logit_scale": (1,),
        "logit_bias": (1,),
    }
    random = np.random.default_rng(0)
    spreads = {name: 0.02 if "bias" in name else np.prod(shapes[name][1:]) ** -0.5 for name in shapes}
    return {name: random.normal(0, spreads[name], shape).astype(np.float32) for name, shape in shapes.items()}
