"""`gpubench history` beside Apache Otava on the same seeded series (docs/ci.md). Needs `pip install apache-otava`.

Each history is one case with 1 to 2% noise. Half are flat, and half take 10% longer from a random night on.
Otava runs with its default options. The exit status is 1 if gpubench does worse, or misses its own aims.
"""

import argparse
import json
import math
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

from otava.series import Metric, Series

FIRST_NIGHT = date(2026, 1, 1)
STEP = 1.1
MARGIN = 3  # Nights on either side of a step.

Detector = Callable[[list[float]], list[int]]


def history(generator: random.Random, nights: int, step_at: int) -> list[float]:
    noise = generator.uniform(0.01, 0.02)
    return [math.exp(generator.gauss(0, noise)) * (STEP if night >= step_at else 1) for night in range(nights)]


def result_file(night: int, seconds: float) -> str:
    result = {"id": "gemm/m=8", "workload": "gemm", "device": "cpu", "status": "ok", "headline": "tflops"}
    return json.dumps(
        {
            "format": "gpubench-result",
            "version": 1,
            "started": f"{FIRST_NIGHT + timedelta(night)}T03:00:00Z",
            "devices": [{"id": "cpu"}],
            "results": [{**result, "time": {"median_s": seconds}, "metrics": {"tflops": 1 / seconds}}],
        }
    )


def gpubench_steps(binary: str, times: list[float]) -> list[int]:
    with tempfile.TemporaryDirectory() as folder:
        for night, seconds in enumerate(times):
            (Path(folder) / f"{night}.json").write_text(result_file(night, seconds))
        printed = subprocess.run([binary, "history", folder, "--format", "json"], stdout=subprocess.PIPE, check=True)
    steps = json.loads(printed.stdout)["cases"][0]["steps"]
    return [(date.fromisoformat(step["started"][:10]) - FIRST_NIGHT).days for step in steps]


def otava_steps(times: list[float]) -> list[int]:
    series = Series("gemm", None, list(range(len(times))), {"time": Metric(-1, 1.0)}, {"time": times}, {})
    return [int(point.index) for point in series.analyze().change_points["time"]]


def rates(detect: Detector, nights: int, count: int) -> tuple[float, float, float]:
    """Percent of steps dated to within a night, of those histories with a further step, and of flat ones with any."""
    generator = random.Random(nights)
    dated = further = false = 0
    for _ in range(count):
        step_at = generator.randint(MARGIN, nights - MARGIN)
        found = detect(history(generator, nights, step_at))
        is_dated = any(abs(night - step_at) <= 1 for night in found)
        dated += is_dated
        further += len(found) > is_dated
        false += bool(detect(history(generator, nights, nights)))
    return 100 * dated / count, 100 * further / count, 100 * false / count


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="build/gpubench")
    parser.add_argument("--histories", type=int, default=500, help="of each kind and length")
    parser.add_argument("--nights", type=int, nargs="+", default=[30, 90, 365])
    arguments = parser.parse_args()
    print("| Nights | Tool | Steps dated to within a night | With a further, false step | Flat histories with a step |")
    print("|---:|---|---:|---:|---:|")
    worse = False
    for nights in arguments.nights:
        ours = rates(lambda times: gpubench_steps(arguments.binary, times), nights, arguments.histories)
        theirs = rates(otava_steps, nights, arguments.histories)
        for tool, figures in (("gpubench", ours), ("Otava", theirs)):
            print(f"| {nights} | {tool} | " + " | ".join(f"{figure:.1f}%" for figure in figures) + " |", flush=True)
        worse |= ours[0] < max(theirs[0], 95) or ours[1] > theirs[1] or ours[2] > theirs[2] or ours[2] >= 1
    return int(worse)


if __name__ == "__main__":
    sys.exit(main())
