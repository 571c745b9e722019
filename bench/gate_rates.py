"""The gate's false alarms and catches on real, repeated CPU runs (docs/ci.md).

Each run is checked against the five before it: as it is, and with one case's times made 15% longer.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

SUITE = """
defaults: {max_time: 0.15}
benchmarks:
  - {workload: gemm, size: [256, 384]}
  - {workload: conv, batch: 2, channels: 32, filters: 32, pass: [forward, data]}
  - {workload: bandwidth, kind: [read, copy], size: 4MiB}
"""
BASELINES = 5
SLOWDOWN = 1.15


def slowed(text: str, index: int) -> str:
    file = json.loads(text)
    result = file["results"][index]
    result["metrics"][result["headline"]] /= SLOWDOWN
    time = result["time"]
    time["median_s"] *= SLOWDOWN
    for key in ("ci95_s", "samples_s"):
        time[key] = [seconds * SLOWDOWN for seconds in time[key]]
    return json.dumps(file)


def check(binary: str, text: str, baselines: list[Path]) -> Any:
    command = [binary, "check", "-", "--format", "json", *(f"--baseline={path}" for path in baselines)]
    return json.loads(subprocess.run(command, input=text, text=True, stdout=subprocess.PIPE, check=False).stdout)


def report(binary: str, paths: list[Path]) -> None:
    alarms = plain_alarms = 0
    unchanged: Counter[str] = Counter()
    planted: Counter[str] = Counter()
    for place in range(BASELINES, len(paths)):
        text, baselines = paths[place].read_text(), paths[place - BASELINES : place]
        outcome = check(binary, text, baselines)
        alarms += not outcome["passed"]
        unchanged.update(case["verdict"] for case in outcome["cases"])
        results, earlier = json.loads(text)["results"], json.loads(baselines[-1].read_text())["results"]
        plain_alarms += any(
            new["time"]["median_s"] > 1.05 * old["time"]["median_s"] for new, old in zip(results, earlier, strict=True)
        )
        for index, result in enumerate(results):
            cases = check(binary, slowed(text, index), baselines)["cases"]
            planted.update(case["verdict"] for case in cases if case["id"] == result["id"])
    print(f"False alarms in {len(paths) - BASELINES} checks: {alarms}; by a plain 5% rule on medians: {plain_alarms}")
    print(f"Unchanged cases: {dict(unchanged)}")
    print(f"Cases made 15% slower: {dict(planted)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="build/gpubench")
    parser.add_argument("--runs", type=int, default=45)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{run}.json" for run in range(arguments.runs)]
        loads = []
        for path in paths:
            command = [arguments.binary, "run", "-", "-q", "-d", "cpu", "-o", str(path)]
            subprocess.run(command, input=SUITE, text=True, stdout=subprocess.DEVNULL, check=True)
            loads.append(os.getloadavg()[0])
        print(f"Load average: {min(loads):.1f} to {max(loads):.1f}, median {statistics.median(loads):.1f}")
        report(arguments.binary, paths)


if __name__ == "__main__":
    main()
