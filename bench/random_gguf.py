#!/usr/bin/env python3
"""Writes the small models of docs/performance.md, with random weights and every matrix in one type.

It needs the `gguf` package. Blocks are drawn from a pool that llama.cpp's own quantizer made, so a file takes seconds.
"""

import argparse
import ctypes
from pathlib import Path

import gguf
import numpy as np

WIDTH = 1024
MLP, HEADS, KV_HEADS, HEAD_DIM = 2816, 16, 4, 64
EXPERTS, CHOSEN, EXPERT_MLP = 64, 8, 512
DELTA_HEADS, DELTA_DIM, TAPS = 16, 128, 4


class Model:
    def __init__(self, path: Path, architecture: str, kind: gguf.GGMLQuantizationType, ggml: ctypes.CDLL) -> None:
        self.file, self.kind, self.random = gguf.GGUFWriter(path, architecture), kind, np.random.default_rng(1)
        self.block_weights, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        values = self.normal(1 << 18)
        self.pool = np.zeros((values.size // self.block_weights, block_bytes), np.uint8)
        sizes = (ctypes.c_int64(size) for size in (0, 1, values.size))
        ggml.ggml_quantize_chunk(int(kind), values.ctypes, self.pool.ctypes, *sizes, None)

    def normal(self, *shape: int) -> np.ndarray:
        return self.random.standard_normal(shape, dtype=np.float32) * 0.02

    def matrix(self, name: str, *shape: int) -> None:
        chosen = self.random.integers(len(self.pool), size=(*shape[:-1], shape[-1] // self.block_weights))
        self.file.add_tensor(f"{name}.weight", self.pool.take(chosen, 0).reshape(*shape[:-1], -1), raw_dtype=self.kind)

    def gain(self, name: str, size: int = WIDTH) -> None:
        self.file.add_tensor(f"{name}.weight", np.ones(size, np.float32))

    def attention(self, layer: str, norms: bool, gated: bool) -> None:
        self.matrix(f"{layer}.attn_q", HEADS * HEAD_DIM * (2 if gated else 1), WIDTH)
        self.matrix(f"{layer}.attn_output", WIDTH, HEADS * HEAD_DIM)
        for name in "kv":
            self.matrix(f"{layer}.attn_{name}", KV_HEADS * HEAD_DIM, WIDTH)
        for name in "qk" if norms else "":
            self.gain(f"{layer}.attn_{name}_norm", HEAD_DIM)

    def delta_net(self, layer: str) -> None:
        inner = DELTA_HEADS * DELTA_DIM
        for name, rows in {"attn_qkv": 3 * inner, "attn_gate": inner, "ssm_alpha": DELTA_HEADS}.items():
            self.matrix(f"{layer}.{name}", rows, WIDTH)
        self.matrix(f"{layer}.ssm_beta", DELTA_HEADS, WIDTH)
        self.matrix(f"{layer}.ssm_out", WIDTH, inner)
        self.gain(f"{layer}.ssm_norm", DELTA_DIM)
        self.file.add_tensor(f"{layer}.ssm_conv1d.weight", self.normal(3 * inner, TAPS) * 10)
        self.file.add_tensor(f"{layer}.ssm_dt.bias", self.normal(DELTA_HEADS))
        self.file.add_tensor(f"{layer}.ssm_a", -np.exp(self.normal(DELTA_HEADS) - 2))

    def mlp(self, layer: str, suffix: str, width: int, *experts: int) -> None:
        self.matrix(f"{layer}.ffn_gate{suffix}", *experts, width, WIDTH)
        self.matrix(f"{layer}.ffn_up{suffix}", *experts, width, WIDTH)
        self.matrix(f"{layer}.ffn_down{suffix}", *experts, WIDTH, width)


def add_settings(file: gguf.GGUFWriter, architecture: str, layers: int, vocabulary: int) -> None:
    file.add_tokenizer_model("no_vocab")
    file.add_layer_norm_rms_eps(1e-5)
    file.add_rope_freq_base(10000.0)
    settings = {
        "context_length": 4096,
        "embedding_length": WIDTH,
        "block_count": layers,
        "vocab_size": vocabulary,
        "feed_forward_length": MLP,
        "attention.head_count": HEADS,
        "attention.head_count_kv": KV_HEADS,
        "attention.key_length": HEAD_DIM,
        "attention.value_length": HEAD_DIM,
        "rope.dimension_count": HEAD_DIM // 4 if architecture == "qwen35" else HEAD_DIM,
    }
    if architecture == "qwen3moe":
        settings |= {"expert_count": EXPERTS, "expert_used_count": CHOSEN, "expert_feed_forward_length": EXPERT_MLP}
    if architecture == "qwen35":
        file.add_rope_dimension_sections([3, 3, 2, 0])
        settings |= {
            "full_attention_interval": 4,
            "ssm.conv_kernel": TAPS,
            "ssm.inner_size": DELTA_HEADS * DELTA_DIM,
            "ssm.state_size": DELTA_DIM,
            "ssm.time_step_rank": DELTA_HEADS,
            "ssm.group_count": DELTA_HEADS,
        }
    for key, value in settings.items():
        file.add_uint32(f"{architecture}.{key}", value)


def write(
    path: Path, architecture: str, kind: gguf.GGMLQuantizationType, ggml: ctypes.CDLL, layers: int, vocabulary: int
) -> None:
    model, hybrid = Model(path, architecture, kind, ggml), architecture == "qwen35"
    add_settings(model.file, architecture, layers, vocabulary)
    model.matrix("token_embd", vocabulary, WIDTH)
    model.matrix("output", vocabulary, WIDTH)
    model.gain("output_norm")
    for index in range(layers):
        layer = f"blk.{index}"
        model.gain(f"{layer}.attn_norm")
        model.gain(f"{layer}.post_attention_norm" if hybrid else f"{layer}.ffn_norm")
        if hybrid and index % 4 < 3:
            model.delta_net(layer)
        else:
            model.attention(layer, norms=architecture != "llama", gated=hybrid)
        if architecture == "qwen3moe":
            model.file.add_tensor(f"{layer}.ffn_gate_inp.weight", model.normal(EXPERTS, WIDTH))
            model.mlp(layer, "_exps", EXPERT_MLP, EXPERTS)
        else:
            model.mlp(layer, "", MLP)
    model.file.write_header_to_file()
    model.file.write_kv_data_to_file()
    model.file.write_tensors_to_file()
    model.file.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture", choices=["llama", "qwen3moe", "qwen35"])
    parser.add_argument("types", nargs="+", choices=[kind.name.lower() for kind in gguf.GGMLQuantizationType])
    parser.add_argument("--ggml", type=Path, required=True, metavar="LIB", help="llama.cpp's libggml-base.so")
    parser.add_argument("--layers", type=int, default=8, help="(default: 8)")
    parser.add_argument("--vocabulary", type=int, default=32000, help="(default: 32000)")
    arguments = parser.parse_args()
    ggml = ctypes.CDLL(str(arguments.ggml.absolute()))
    for name in arguments.types:
        path = Path(f"{arguments.architecture}-{name}.gguf")
        kind = gguf.GGMLQuantizationType[name.upper()]
        write(path, arguments.architecture, kind, ggml, arguments.layers, arguments.vocabulary)
        print(path)


if __name__ == "__main__":
    main()
