#!/usr/bin/env python3
"""Times gpubench and llama.cpp's llama-bench on the same GGUF files, taking turns, and prints the ratios.

The exit status is 1 if a case failed on either side. OMP_NUM_THREADS sets the CPU threads of both.
On a software Vulkan driver such as lavapipe, the ratios show overhead, not a card's speed.
"""

import argparse
import itertools
import json
import os
import statistics
import sys
from pathlib import Path

from harness import (
    Figure,
    Params,
    best,
    print_conditions,
    print_problem,
    print_ratio,
    print_row,
    run_gpubench,
    run_process,
)

# Of the ratio, by phase and tokens. Any length of decoding has the same one.
CPU_TARGETS = {
    ("decode", None): 1.0,
    ("prefill", 8): 0.9,
    ("prefill", 9): 0.9,
    ("prefill", 16): 0.9,
    ("prefill", 256): 1.0,
}
GPU_TARGETS = {("decode", None): 1.2, ("prefill", 512): 1.0, ("prefill", 8192): 1.0}
VULKAN_TARGET = 1.0


def gpubench_case(model: Path, phase: str, tokens: int) -> Params:
    """Like llama-bench, decoding starts from an empty cache, which holds fp16."""
    lengths = {"prompt": 1, "generate": tokens} if phase == "decode" else {"prompt": tokens}
    return {"workload": "llm", "model": str(model.absolute()), "dtype": "fp16", "phase": phase, "max_time": 1} | lengths


def time_llama_bench(binary: Path, device: Params, model: Path, phase: str, tokens: int) -> Figure:
    lengths = ["-p", "0", "-n", str(tokens)] if phase == "decode" else ["-p", str(tokens), "-n", "0"]
    by_vulkan = device["id"].startswith("vulkan:")
    if by_vulkan:
        placement = ["-ngl", "999", "-dev", "Vulkan0"]  # The only one that main leaves visible.
    elif device["id"] == "cpu":
        placement = ["-ngl", "0", "-t", str(device["threads"])]
    else:
        placement = ["-ngl", "999", "-sm", "none", "-mg", device["id"].removeprefix("cuda:")]
    finished = run_process([str(binary.absolute()), "-m", str(model), *lengths, *placement, "-o", "jsonl"])
    if not finished.stdout:
        return Figure(reason=finished.complaint)
    record = json.loads(finished.stdout)
    if by_vulkan and ("Vulkan" not in record["backends"] or device["name"] not in record["gpu_info"]):
        return Figure(reason=f"it ran on '{record['gpu_info']}' by {record['backends']}, not on {device['name']}")
    return Figure(seconds=statistics.median(record["samples_ns"]) * 1e-9)


def target_of(device: str, phase: str, tokens: int) -> float | None:
    if device.startswith("vulkan:"):
        return VULKAN_TARGET
    return (CPU_TARGETS if device == "cpu" else GPU_TARGETS).get((phase, None if phase == "decode" else tokens))


def compare(arguments: argparse.Namespace, model: Path, phase: str, tokens: int) -> tuple[Figure, Figure, Params]:
    ours, theirs = [], []
    for _ in range(arguments.rounds):
        case = gpubench_case(model, phase, tokens)
        run = run_gpubench(arguments.gpubench.absolute(), arguments.device, [case])
        if not run.figures[0].seconds:
            return run.figures[0], Figure(), run.device
        ours.append(run.figures[0])
        theirs.append(time_llama_bench(arguments.llama_bench, run.device, model, phase, tokens))
    return best(ours), best(theirs), run.device


def counts(text: str) -> list[int]:
    return [int(count) for count in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", metavar="GGUF")
    parser.add_argument("--gpubench", type=Path, required=True, metavar="BIN")
    parser.add_argument("--llama-bench", type=Path, required=True, metavar="BIN")
    parser.add_argument("-d", "--device", default="cpu", help="cuda:N, vulkan:N or cpu (default: cpu)")
    parser.add_argument("--phase", choices=["decode", "prefill"], default="decode")
    parser.add_argument(
        "--tokens", type=counts, default=[128], metavar="N,...", help="generated, or in the prompt (default: 128)"
    )
    parser.add_argument(
        "--rounds", type=int, choices=range(1, 10), default=1, help="turns for each side; the best counts"
    )
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # So that cuda:N is the same card on both sides.
    if arguments.device.startswith("vulkan:"):  # Unless it is named, llama.cpp passes over a software driver.
        os.environ.setdefault("GGML_VK_VISIBLE_DEVICES", arguments.device.removeprefix("vulkan:"))
    failed = False
    print_row("case", "gpubench", "peer", "ratio", "target", "")
    for model, tokens in itertools.product(arguments.models, arguments.tokens):
        name = f"{arguments.phase} {tokens} {model.name}"
        target = target_of(arguments.device, arguments.phase, tokens)
        ours, theirs, device = compare(arguments, model, arguments.phase, tokens)
        if ours.seconds and theirs.seconds:
            rates = f"{tokens / ours.seconds:.1f} tok/s", f"{tokens / theirs.seconds:.1f} tok/s"
            print_ratio(name, *rates, theirs.seconds / ours.seconds, target)
        else:
            failed |= print_problem(name, {"gpubench": ours, "llama-bench": theirs})
    print_conditions(device, "llama-bench")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
