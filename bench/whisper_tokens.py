#!/usr/bin/env python3
"""Checks that gpubench gives the tokens of transformers from the same Whisper weights, seeded input and prompt.

transformers runs on the CPU in fp32. The exit status is 1 if any token differs.
"""

import argparse
import json
import math
import sys
from pathlib import Path

import torch
from transformers import WhisperForConditionalGeneration

from harness import Params, run_process
from transformers_whisper import mel_shape, transcribe

GOLDEN_RATIO = 0x9E3779B97F4A7C15
WORD = 1 << 64


def seeded_bits(seed: int, name: str, count: int) -> list[int]:
    """The generator of docs/method.md."""
    key = 0xCBF29CE484222325
    for byte in name.encode():
        key = (key ^ byte) * 0x100000001B3 % WORD
    key ^= seed * GOLDEN_RATIO % WORD

    def mixed(z: int) -> int:
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % WORD
        z = (z ^ z >> 27) * 0x94D049BB133111EB % WORD
        return z ^ z >> 31

    return [mixed((key + (i + 1) * GOLDEN_RATIO) % WORD) for i in range(count)]


def their_tokens(arguments: argparse.Namespace) -> list[int]:
    model = WhisperForConditionalGeneration.from_pretrained(arguments.folder, local_files_only=True).float().eval()
    shape = mel_shape(model)
    uniform = [(bits >> 40) * 2.0**-23 - 1 for bits in seeded_bits(arguments.seed, "input", math.prod(shape))]
    mel = torch.tensor([u * math.sqrt(3) for u in uniform]).view(shape)
    prompt = [bits % model.config.vocab_size for bits in seeded_bits(arguments.seed, "prompt", arguments.prompt)]
    tokens: list[int] = transcribe(model, mel, torch.tensor([prompt]), arguments.generate).tolist()
    return tokens


def our_tokens(arguments: argparse.Namespace) -> list[int]:
    settings = [f"{key}={getattr(arguments, key)}" for key in ("dtype", "prompt", "generate", "seed")]
    command = [str(arguments.gpubench.absolute()), "run", "whisper", f"model={arguments.folder.absolute()}", *settings]
    finished = run_process([*command, "max_time=0.1", "-d", arguments.device, "--format", "json"])
    result: Params = next(iter(json.loads(finished.stdout or "{}").get("results", [])), {})
    if result.get("status") != "ok":
        sys.exit(f"error: gpubench gave no tokens: {result.get('reason', finished.complaint)}")
    tokens: list[int] = result["verification"]["tokens"]
    return tokens


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a Hugging Face folder, such as a download of openai/whisper-tiny")
    parser.add_argument("--gpubench", type=Path, required=True, metavar="BIN")
    parser.add_argument("--device", default="cuda:0", help="cuda:N or cpu (default: cuda:0)")
    parser.add_argument("--dtype", choices=["fp32", "fp16", "bf16"], default="fp32", help="gpubench's (default: fp32)")
    parser.add_argument("--prompt", type=int, default=4)
    parser.add_argument("--generate", type=int, default=32)
    parser.add_argument("--seed", type=int, default=4)
    arguments = parser.parse_args()

    ours, theirs = our_tokens(arguments), their_tokens(arguments)
    print(f"gpubench:     {ours}\ntransformers: {theirs}")
    agreed = next((i for i, (one, other) in enumerate(zip(ours, theirs)) if one != other), len(ours))
    print(f"The first {agreed} of {len(theirs)} tokens agree.")
    return int(ours != theirs)


if __name__ == "__main__":
    sys.exit(main())
