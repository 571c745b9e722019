"""How long `check`, `history` and `report` take over a year of nights from eight cards (docs/ci.md).

The results are made up, in the size of real ones: each has 100 samples and 1.5 seconds of sensor readings.
"""

import argparse
import json
import math
import random
import re
import subprocess
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path
from typing import Any

SAMPLES, READINGS = 100, 15
SENSORS = {"sm_clock_mhz": 1695, "memory_clock_mhz": 9501, "power_w": 341.523, "temperature_c": 71}


def result_of(generator: random.Random, size: int, device: str) -> dict[str, Any]:
    seconds = 2 * size**3 / 7e13 * math.exp(generator.gauss(0, 0.015))
    samples = sorted(seconds * generator.uniform(0.995, 1.005) for _ in range(SAMPLES))
    params = {"m": size, "n": size, "k": size, "dtype": "fp16", "accumulate": "fp32"}
    tflops = 2 * size**3 / seconds / 1e12
    return {
        "id": f"gemm/m={size},n={size},k={size},dtype=fp16",
        "workload": "gemm",
        "device": device,
        "params": params | {"seed": 1, "max_time": 2.0, "timeout": 300.0},
        "status": "ok",
        "work": {"flops": 2 * size**3, "bytes": 6 * size**2},
        "time": {"median_s": seconds, "ci95_s": [samples[39], samples[60]], "wall_s": seconds, "samples_s": samples},
        "headline": "tflops",
        "metrics": {"gbps": tflops * 3e3 / size, "joules_per_tflop": 341 / tflops, "tflops": tflops},
        "peak": "fp16",
        "plan": "cuBLASLt choice 2 (algorithm 66)",
        "memory_bytes": 6 * size**2,
        "verification": {"passed": True, "error": seconds / 7, "tolerance": seconds / 3},
        "telemetry": SENSORS
        | {"power_limit_w": 350, "pcie_generation": 4, "pcie_width": 16, "other_processes": 0}
        | {"series": [{"time_s": reading / 10 + seconds} | SENSORS for reading in range(READINGS)]},
        "warnings": [],
    }


def night_of(generator: random.Random, cards: int, cases: int) -> str:
    devices = [{"id": f"cuda:{card}", "name": "NVIDIA GeForce RTX 3090"} for card in range(cards)]
    results = [result_of(generator, 1024 + 256 * case, one["id"]) for one in devices for case in range(cases)]
    header = {"format": "gpubench-result", "version": 1, "started": "DATE", "complete": True}
    text = json.dumps(header | {"devices": devices, "results": results}, indent=2)
    return re.sub(r"\[\s+\d[^\]]*", lambda numbers: "".join(numbers[0].split()), text)  # As gpubench lays it out.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="build/gpubench")
    parser.add_argument("--cases", type=int, default=11, help="quick has 11")
    parser.add_argument("--cards", type=int, default=8)
    parser.add_argument("--nights", type=int, default=365)
    arguments = parser.parse_args()
    generator = random.Random(1)
    nights = [night_of(generator, arguments.cards, arguments.cases) for _ in range(12)]
    with tempfile.TemporaryDirectory() as folder:
        size = 0
        for night in range(arguments.nights + 1):
            path = Path(folder) / f"{date(2026, 1, 1) + timedelta(night)}.json"
            size += path.write_text(generator.choice(nights).replace("DATE", f"{path.stem}T03:00:00Z"))
        print(f"{arguments.nights} nights, {arguments.cards} cards, {arguments.cases} cases: {size / 1e6:.0f} MB")
        for words in (["check", str(path), "--baseline"], ["history"], ["report", "-q", "-o", f"{folder}/r.html"]):
            started = time.perf_counter()
            done = subprocess.run([arguments.binary, *words, folder], stdout=subprocess.DEVNULL, check=False)
            print(f"{words[0]}: {time.perf_counter() - started:.2f} s, exit status {done.returncode}")


if __name__ == "__main__":
    main()
