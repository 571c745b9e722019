#!/usr/bin/env python3
"""Outside NVIDIA's own folders, no product code names CUDA, NVML or a compute capability, even in a comment."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NAMES = re.compile(r"cuda|nvml|compute[ _-]?capabilit|\bsm_(?:\d|\{|\")", re.IGNORECASE)
NVIDIA = ("src/backend/cuda/", "src/backend/nvidia/", "src/cards/")
# These have to recognise the words that other tools print.
LOG_READERS = ("src/tools/llama_bench.", "src/tools/llama_log.", "src/tools/load_tests.")
# For each file, what a line that names one must hold. An entry that allows nothing is an error too.
ALLOWED = {
    # Lets the kernels call the headers' inline functions.
    "include/gpubench/dtype.hpp": "#ifdef __CUDACC__",
    # A released field of the result file.
    "include/gpubench/device.hpp": "compute_capability",
    "src/results/result_fields.hpp": "compute_capability",
}

problems = []
unused = set(ALLOWED)
sources = [path for folder in ("include", "src", "workloads") for path in (ROOT / folder).rglob("*") if path.is_file()]
assert len(sources) > 100
for path in sources:
    name = path.relative_to(ROOT).as_posix()
    if name.startswith(NVIDIA + LOG_READERS):
        continue
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if not NAMES.search(line):
            continue
        if name in ALLOWED and re.search(ALLOWED[name], line):
            unused.discard(name)
        else:
            problems.append(f"{name}:{number}: {line.strip()}")
problems += [f"{name} no longer needs its entry in ALLOWED" for name in sorted(unused)]
print("\n".join(problems))
sys.exit(1 if problems else 0)
