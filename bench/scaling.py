#!/usr/bin/env python3
"""Times gpubench's all-reduce against a bare MPI_Allreduce loop, taking turns, and training on one and on more ranks.

All of it runs on the CPU, with one thread for each rank, and needs mpirun and mpicc. A ratio above 1 is in gpubench's
favour. The exit status is 1 if a case failed; a missed target is only printed.
"""

import argparse
import json
import os
import shlex
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import Figure, Params, best, print_conditions, print_problem, print_ratio, print_row, run_process

SIZES = {"1KiB": 1 << 10, "64KiB": 64 << 10, "1MiB": 1 << 20, "16MiB": 16 << 20, "64MiB": 64 << 20}
TARGET = 1 / 1.1
TRAINING = [
    {"model": "resnet50", "batch": 8, "image": 112},
    {"model": "resnet50", "batch": 8, "image": 32},
    {"model": "mobilenet_v2", "batch": 8, "image": 112},
]


@dataclass
class Scaling:
    gpubench: Path
    mpirun: list[str]
    ranks: int
    rounds: int
    device: Params | None = None
    failed: bool = False

    def launcher(self, ranks: int) -> list[str]:
        return [*self.mpirun, "-n", str(ranks)]

    def results(self, ranks: int, cases: list[Params]) -> list[Params]:
        """One for each case, in order."""
        with tempfile.NamedTemporaryFile("w", suffix=".json") as suite:
            json.dump({"name": "bench", "benchmarks": cases}, suite)
            suite.flush()
            command = [str(self.gpubench), "run", suite.name, "-d", "cpu", "--format", "json"]
            finished = run_process(self.launcher(ranks) + command)
        document = json.loads(finished.stdout or "{}")
        self.device = next(iter(document.get("devices", [])), self.device)
        results: list[Params] = document.get("results", [])
        return results + [{"status": "failed", "reason": finished.complaint}] * (len(cases) - len(results))

    def time_bare(self, program: Path) -> list[Figure]:
        finished = run_process([*self.launcher(self.ranks), str(program), *map(str, SIZES.values())])
        figures = [Figure(seconds=float(line)) for line in finished.stdout.split()]
        return figures + [Figure(reason=finished.complaint)] * (len(SIZES) - len(figures))

    def allreduce(self, program: Path) -> None:
        print_row(f"All-reduce on {self.ranks} ranks", "gpubench", "MPI_Allreduce", "ratio", "target", "")
        cases = [{"workload": "allreduce", "size": size, "max_time": 1} for size in SIZES]
        ours, theirs = [], []
        for _ in range(self.rounds):
            ours.append([figure_of(result) for result in self.results(self.ranks, cases)])
            theirs.append(self.time_bare(program))
        for size, our_rounds, their_rounds in zip(SIZES, zip(*ours), zip(*theirs)):
            our, their = best(list(our_rounds)), best(list(their_rounds))
            if our.seconds and their.seconds:
                times = [f"{seconds * 1e6:.2f} us" for seconds in (our.seconds, their.seconds)]
                print_ratio(size, times[0], times[1], their.seconds / our.seconds, TARGET)
            else:
                self.failed |= print_problem(size, {"gpubench": our, "MPI_Allreduce": their})

    def training(self) -> None:
        print_row("Training, examples/s", f"{self.ranks} ranks", "1 rank", "ratio", "", "")
        cases = [{"workload": "train", "parallel": "data", "max_time": 3} | case for case in TRAINING]
        for case, many, one in zip(TRAINING, self.results(self.ranks, cases), self.results(1, cases)):
            name = "{model} batch={batch} image={image}".format_map(case)
            if many["status"] != "ok" or one["status"] != "ok":
                sides = {f"{self.ranks} ranks": figure_of(many), "1 rank": figure_of(one)}
                self.failed |= print_problem(name, sides)
                continue
            metrics, single = many["metrics"], one["metrics"]["examples_per_s"]
            total = metrics["examples_per_s"]
            remark = "efficiency {scaling_efficiency_percent:.0f}%, {exposed_communication_ms:.0f} ms exposed"
            print_row(name, f"{total:.1f}", f"{single:.1f}", f"{total / single:.2f}", "", remark.format_map(metrics))


def figure_of(result: Params) -> Figure:
    if result["status"] == "ok":
        return Figure(seconds=result["time"]["median_s"])
    return Figure(reason=result["reason"], skipped=result["status"] == "skipped")


def main() -> int:
    here = Path(__file__).parent
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpubench", type=Path, default=here.parent / "build/gpubench")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="of the all-reduce; each side's fastest counts")
    parser.add_argument("--mpirun", default="mpirun", help="the launcher, with any options but -n")
    parser.add_argument("--only", choices=["allreduce", "training"])
    arguments = parser.parse_args()
    if arguments.ranks < 2 or arguments.rounds < 1:
        parser.error("it takes at least 2 ranks and 1 round")
    os.environ["OMP_NUM_THREADS"] = "1"
    scaling = Scaling(arguments.gpubench.resolve(), shlex.split(arguments.mpirun), arguments.ranks, arguments.rounds)

    if arguments.only != "training":
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder) / "bare_allreduce"
            compiled = run_process(["mpicc", "-O2", "-o", str(program), str(here / "bare_allreduce.c")])
            if not program.exists():
                sys.exit(f"mpicc could not build the bare loop: {compiled.complaint}")
            scaling.allreduce(program)
    if arguments.only != "allreduce":
        scaling.training()
    print_conditions(scaling.device or {}, " ".join(run_process([*scaling.mpirun[:1], "--version"]).stdout.split()[:4]))
    return 1 if scaling.failed else 0


if __name__ == "__main__":
    sys.exit(main())
