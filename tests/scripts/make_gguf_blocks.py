#!/usr/bin/env python3
"""Prints tests/data/gguf_blocks.json: random blocks of each tensor type, and what the `gguf` package decodes them to."""

import json

import gguf
import numpy as np

COLUMNS = 512
# Where a block's fp16 numbers begin.
HALVES = {
    "q8_0": [0],
    "q4_0": [0],
    "q4_1": [0, 2],
    "q5_0": [0],
    "q5_1": [0, 2],
    "q2_k": [80, 82],
    "q3_k": [108],
    "q4_k": [0, 2],
    "q5_k": [0, 2],
    "q6_k": [208],
    "iq4_nl": [0],
    "iq4_xs": [0],
    "mxfp4": [],
}


def sample(name: str, random: np.random.Generator) -> dict[str, object]:
    kind = gguf.GGMLQuantizationType[name.upper()]
    weights, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.integers(0, 256, (COLUMNS // weights, size), dtype=np.uint8)
    for offset in HALVES[name]:
        high = blocks[:, offset + 1]
        high[high & 0x7C == 0x7C] &= 0xBF  # Finite.
        high[-1] &= 0x83  # Subnormal.
    if name == "mxfp4":
        blocks[:, 0] = np.minimum(blocks[:, 0], 250)
        blocks[:4, 0] = [0, 1, 2, 250]
    values = gguf.dequantize(blocks.reshape(-1), kind).astype("<f4")
    return {"number": int(kind), "blocks": blocks.tobytes().hex(), "fp32": values.tobytes().hex()}


if __name__ == "__main__":
    generator = np.random.default_rng(1)
    print(json.dumps({name: sample(name, generator) for name in HALVES}, indent=1))
