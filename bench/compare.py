#!/usr/bin/env python3
"""Times the same cases in gpubench and in PyTorch, taking turns, and prints the ratios beside their targets.

A ratio above 1 is in gpubench's favour. The exit status is 1 if a case failed on either side; a missed target is
only printed. OMP_NUM_THREADS sets the CPU threads of both.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path

import cases
from cases import Batch, Case, Settings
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

GROUPS = [*cases.AGAINST_PYTORCH, "decode"]


@dataclass
class Comparison:
    gpubench: Path
    device: str
    rounds: int
    device_info: Params = field(default_factory=dict)
    failed: bool = False

    def time_gpubench(self, batch: Batch) -> list[Figure]:
        run = run_gpubench(self.gpubench, self.device, [case.params for case in batch])
        self.device_info = run.device or self.device_info
        return run.figures

    def time_pytorch(self, batch: Batch, ours: list[Figure], compiled: bool) -> list[Figure]:
        """Leaves out the cases that gpubench has no time for."""
        wanted = [case.params | {"compile": compiled} for case, figure in zip(batch, ours) if figure.seconds]
        if not wanted:
            return ours
        request = {"device": self.device, "threads": self.device_info.get("threads"), "cases": wanted}
        finished = run_process([sys.executable, str(Path(__file__).with_name("pytorch_side.py")), json.dumps(request)])
        figures = [Figure(**json.loads(line)) for line in finished.stdout.splitlines() if line.startswith("{")]
        if self.device == "cpu":
            figures = [replace(figure, memory_bytes=finished.peak_rss_bytes) for figure in figures]
        theirs = iter(figures)
        return [next(theirs, Figure(reason=finished.complaint)) if figure.seconds else figure for figure in ours]

    def against_pytorch(self, batch: Batch, compiled: bool = False) -> None:
        ours, theirs = [], []
        for _ in range(self.rounds):
            ours.append(self.time_gpubench(batch))
            theirs.append(self.time_pytorch(batch, ours[-1], compiled))
        for i, case in enumerate(batch):
            self.report(case, best([each[i] for each in ours]), best([each[i] for each in theirs]))

    def report(self, case: Case, ours: Figure, theirs: Figure) -> None:
        if not (ours.seconds and theirs.seconds):
            self.failed |= print_problem(case.name, {"gpubench": ours, "PyTorch": theirs})
            return
        times = f"{ours.seconds * 1e3:.3f} ms", f"{theirs.seconds * 1e3:.3f} ms"
        print_ratio(case.name, *times, theirs.seconds / ours.seconds, case.target)
        if case.compare_memory and ours.memory_bytes and theirs.memory_bytes:
            sizes = f"{ours.memory_bytes >> 20} MiB", f"{theirs.memory_bytes >> 20} MiB"
            print_ratio("  peak memory", *sizes, theirs.memory_bytes / ours.memory_bytes, case.target and 1.0)

    def against_read_bandwidth(self, batch: Batch) -> None:
        rounds = [self.time_gpubench(batch) for _ in range(self.rounds)]
        read, *decodes = (best(list(figures)) for figures in zip(*rounds))
        for case, decode in zip(batch[1:], decodes):
            if decode.gbps and read.gbps:
                rates = f"{decode.gbps:.1f} GB/s", f"{read.gbps:.1f} GB/s"
                print_ratio(case.name, *rates, decode.gbps / read.gbps, case.target)
            else:
                self.failed |= print_problem(case.name, {"decode": decode, "read": read})


def some_of(choices: list[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        chosen = text.split(",")
        if not set(chosen) <= set(choices):
            raise argparse.ArgumentTypeError(f"choose from {','.join(choices)}")
        return chosen

    return parse


def in_each_dtype(batches: Callable[[Settings], list[Batch]], settings: list[Settings]) -> list[Batch]:
    """Cases that fix their own type come once."""
    return list({batch[0].name: batch for each in settings for batch in batches(each)}.values())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpubench", type=Path, required=True, metavar="BIN")
    parser.add_argument("--device", default="cuda:0", help="cuda:N or cpu (default: cuda:0)")
    parser.add_argument("--only", type=some_of(GROUPS), default=GROUPS, help=f"some of {','.join(GROUPS)}")
    parser.add_argument(
        "--dtype",
        type=some_of(["fp32", "fp16", "bf16"]),
        help="of conv and the larger models (default: fp16,bf16; with --quick fp16; CPU fp32)",
    )
    parser.add_argument(
        "--rounds", type=int, choices=range(1, 10), default=1, help="turns for each side; the best counts"
    )
    parser.add_argument("--compile", action="store_true", help="finish with train and infer against torch.compile")
    parser.add_argument("--quick", action="store_true", help="fewer and shorter cases")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    try:
        peer = f"PyTorch {metadata.version('torch')}"
    except metadata.PackageNotFoundError:
        print(f"error: {sys.executable} has no PyTorch; run this with a Python that does", file=sys.stderr)
        return 2
    os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # So that cuda:N is the same card on both sides.
    gpu = arguments.device != "cpu"
    gpu_dtypes = ["fp16"] if arguments.quick else ["fp16", "bf16"]  # Every card has fp16, and the quick suite runs it.
    settings = [Settings(gpu, arguments.quick, dtype) for dtype in arguments.dtype or (gpu_dtypes if gpu else ["fp32"])]
    comparison = Comparison(arguments.gpubench.absolute(), arguments.device, arguments.rounds)

    print_row("case", "gpubench", "peer", "ratio", "target", "")
    for group, batches in cases.AGAINST_PYTORCH.items():
        for batch in in_each_dtype(batches, settings) if group in arguments.only else []:
            comparison.against_pytorch(batch)
    if "decode" in arguments.only:
        comparison.against_read_bandwidth(cases.decode(settings[0]))
    for batch in in_each_dtype(cases.compiled, settings) if arguments.compile else []:
        comparison.against_pytorch(batch, compiled=True)
    print_conditions(comparison.device_info, peer)
    return int(comparison.failed)


if __name__ == "__main__":
    sys.exit(main())
