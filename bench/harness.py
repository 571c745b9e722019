"""Runs gpubench and its peers in fresh processes, and prints how they compare."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Params = dict[str, Any]

TIMEOUT_S = 240


@dataclass(frozen=True)
class Finished:
    stdout: str
    complaint: str
    peak_rss_bytes: int


@dataclass(frozen=True)
class Figure:
    """Seconds per iteration, or the reason that there are none."""

    seconds: float | None = None
    memory_bytes: int | None = None
    gbps: float | None = None
    reason: str = ""
    skipped: bool = False


@dataclass(frozen=True)
class GpubenchRun:
    figures: list[Figure]
    device: Params


def run_process(command: list[str]) -> Finished:
    """The peak RSS is that of the largest process among the command and its children."""
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        limited = ["timeout", "--foreground", "--verbose", "--kill-after=10", str(TIMEOUT_S), *command]
        process = subprocess.Popen(limited, stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        last_words = " ".join(stderr.read().splitlines()[-3:])
        return Finished(stdout.read(), f"exit status {process.returncode}: {last_words}", usage.ru_maxrss * 1024)


def run_gpubench(binary: Path, device: str, cases: list[Params]) -> GpubenchRun:
    """One figure for each case, in order. On the CPU, memory is the peak RSS of the whole run."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as suite:
        json.dump({"name": "bench", "benchmarks": cases}, suite)
        suite.flush()
        finished = run_process([str(binary), "run", suite.name, "-d", device, "--format", "json"])
    document = json.loads(finished.stdout or "{}")
    figures = [
        Figure(
            seconds=result["time"]["median_s"],
            memory_bytes=finished.peak_rss_bytes if device == "cpu" else result.get("memory_bytes"),
            gbps=result["metrics"].get("gbps"),
        )
        if result["status"] == "ok"
        else Figure(reason=result["reason"], skipped=result["status"] == "skipped")
        for result in document.get("results", [])
    ]
    figures += [Figure(reason=finished.complaint)] * (len(cases) - len(figures))
    return GpubenchRun(figures, next(iter(document.get("devices", [])), {}))


def best(rounds: list[Figure]) -> Figure:
    """The fastest round, since other work on the machine can only slow one down. A round with no time comes first."""
    return min(rounds, key=lambda figure: figure.seconds or 0.0)


def print_row(case: str, ours: str, theirs: str, ratio: str, target: str, verdict: str) -> None:
    print(f"{case:<52} {ours:>14} {theirs:>14} {ratio:>7} {target:>8}  {verdict}".rstrip(), flush=True)


def print_ratio(case: str, ours: str, theirs: str, ratio: float, target: float | None) -> None:
    """A ratio above 1 is in gpubench's favour."""
    if target is None:
        print_row(case, ours, theirs, f"{ratio:.2f}", "", "")
    else:
        print_row(case, ours, theirs, f"{ratio:.2f}", f">= {target:.2f}", "met" if ratio >= target else "MISSED")


def print_problem(case: str, sides: dict[str, Figure]) -> bool:
    """Says why the first side without a time has none. Returns whether that is a failure rather than a skip."""
    name, figure = next((name, figure) for name, figure in sides.items() if figure.seconds is None)
    print(f"{case:<52} {name} {'skipped' if figure.skipped else 'FAILED'}: {figure.reason}", flush=True)
    return not figure.skipped


def print_conditions(device: Params, peer: str) -> None:
    threads = f", {device['threads']} threads" if "threads" in device else ""
    print(f"\n{device.get('name', 'no device')}{threads}; {peer}; load average {os.getloadavg()[0]:.1f}")
