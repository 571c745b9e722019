#!/usr/bin/python3
"""The schema and gpubench itself must agree on which suites are good. Needs python3-jsonschema and python3-yaml."""

import json
import os
import subprocess
import sys
from pathlib import Path

try:
    import jsonschema
    import yaml
except ImportError as missing:
    print(f"skipped: {missing}")
    sys.exit(77)

GPUBENCH = Path(os.environ["GPUBENCH_TEST_BIN"], "gpubench")
SUITES = Path(__file__).resolve().parents[2] / "configs" / "suites"

GOOD_ENTRIES = [
    "{workload: gemm}",
    "{Workload: GEMM, Size: ['64', 64.0, 1e2], DType: [FP16, float16, half, bfloat16]}",
    "{workload: [train, infer], model: [ResNet-50, MobileNet-V2, ViT-B/16], batch: 2, graph: 'off'}",
    "{workload: bandwidth, size: [1MiB, 2 MB, 4096], max-time: 500ms, timeout: 2.5}",
    "{workload: llm, model: SmolLM2-135M, weights: Q4_0, threshold: 5%, floor: 0.1, seed: 0}",
]
BAD_ENTRIES = [
    "gemm",
    "{size: 64}",
    "{workload: gem}",
    "{workload: gemm, dtpye: fp16}",
    "{workload: gemm, model: resnet50}",
    "{WORKLOAD: Gemm, model: resnet50}",
    "{workload: [train, gemm], model: resnet50}",
    "{workload: gemm, dtype: fp17}",
    "{workload: gemm, size: 0}",
    "{workload: gemm, SIZE: [64, -1]}",
    "{workload: gemm, size: 64.5}",
    "{workload: gemm, size: 1000000000000}",
    "{workload: gemm, size: []}",
    "{workload: gemm, size: [[64]]}",
    "{workload: gemm, size: null}",
    "{workload: gemm, max_time: [1, 5]}",
    "{workload: gemm, threshold: 101}",
    "{workload: bandwidth, size: 1G}",
    "{workload: train, graph: maybe}",
]
GOOD = [
    *(path.read_text() for path in sorted(SUITES.iterdir())),
    *(f"benchmarks: [{entry}]" for entry in GOOD_ENTRIES),
    "{$schema: suite.schema.json, Name: 7, defaults: null, BENCHMARKS: [{workload: gemm}]}",
    "{defaults: {workload: gemm, batch: 2}, benchmarks: [{size: 64}]}",
    "x-base: &base {workload: gemm}\nbenchmarks: [{<<: *base, size: 64}]",
]
BAD = [
    *(f"benchmarks: [{entry}]" for entry in BAD_ENTRIES),
    "name: empty",
    "benchmarks: []",
    "{benchmark: [], benchmarks: [{workload: gemm}]}",
    "{defaults: {dtpye: fp16}, benchmarks: [{workload: gemm}]}",
    "{defaults: {max_time: -1}, benchmarks: [{workload: gemm}]}",
]


def program_accepts(suite: str) -> bool:
    """A filter that matches nothing stops the run once the suite has been read."""
    command = [str(GPUBENCH), "run", "-", "--device", "cpu", "--dry-run", "--filter", "^$"]
    log = subprocess.run(command, input=suite, capture_output=True, text=True, check=False).stderr
    return "standard input:" not in log


def main() -> int:
    schema = json.loads(subprocess.check_output([GPUBENCH, "schema"]))
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    failures = 0
    for suite in GOOD + BAD:
        verdicts = {"the schema": validator.is_valid(yaml.safe_load(suite)), "gpubench": program_accepts(suite)}
        for judge, accepted in verdicts.items():
            if accepted != (suite in GOOD):
                print(f"{judge} {'accepts' if accepted else 'rejects'}: {suite}")
                failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
