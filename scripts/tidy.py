"""Runs clang-tidy on the files given, except those that it has passed before with the same inputs.

A pass is remembered under the file's text, flags, .clang-tidy and the tool's version, together with a digest of each
header that it read. Paths are relative to the checkout, so all clones share the cache.
"""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

TOOL = "clang-tidy-22"
ROOT = Path(__file__).resolve().parent.parent

Command = list[str]


@cache
def digest(path: str) -> str:
    file = ROOT / path
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else ""


def portable(text: str) -> str:
    return text.replace(f"{ROOT}/", "")


def units_of(build: Path) -> dict[Path, Path]:
    """For each source in a unity build, the file that includes it. That is checked instead, which is quicker."""
    units = (build / "unity").glob("*.cpp")
    return {ROOT / name: unit.resolve() for unit in units for name in unit.read_text().split('"')[1::2]}


def host_commands(build: Path) -> dict[Path, Command]:
    """Each source's compiler and flags. A kernel has those of the virtual GPU, which include the host header."""
    commands: dict[Path, Command] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        if Path(words[0]).name != "nvcc":
            commands.setdefault(Path(entry["file"]), words[: words.index("-o")])
    return commands


def command_for(source: Path, commands: dict[Path, Command]) -> Command:
    """A source that this configuration leaves out borrows the flags of a neighbour."""
    neighbours = [path for path in commands if path.parent == source.parent]
    if not neighbours:
        sys.exit(f"error: nothing in {source.parent} is built")
    return commands.get(source, commands[neighbours[0]])


@dataclass(frozen=True)
class Check:
    source: Path
    command: Command
    record: Path

    def passed_before(self) -> bool:
        if not self.record.is_file():
            return False
        return all(digest(path) == known for path, known in json.loads(self.record.read_text()).items())

    def run(self, started: float) -> bool:
        with tempfile.TemporaryDirectory(dir=self.record.parent) as folder:
            database, rule, draft = (Path(folder, name) for name in ("compile_commands.json", "rule", "record"))
            # As errors, deprecations would get past their exclusion in .clang-tidy. Some options are GCC's alone.
            lenient = ["-Wno-error=deprecated-declarations", "-Wno-unknown-warning-option"]
            arguments = [*self.command, *lenient, f"-Wp,-MD,{rule}", "-c", str(self.source)]
            database.write_text(json.dumps([{"directory": folder, "file": str(self.source), "arguments": arguments}]))
            tidy = [TOOL, "-p", folder, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(self.source)]
            result = subprocess.run(tidy, check=False, capture_output=True, text=True)
            if result.returncode != 0:
                print(result.stdout + result.stderr, flush=True)
                return False
            inputs = shlex.split(rule.read_text().replace("\\\n", " "))[1:]
            if all(os.path.getmtime(path) < started for path in inputs):  # Or it may have read an older text.
                draft.write_text(json.dumps({portable(path): digest(portable(path)) for path in inputs}))
                draft.replace(self.record)
            return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the folder that holds compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("sources", type=Path, nargs="+")
    arguments = parser.parse_args()

    started = time.time()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    commands = host_commands(arguments.build)
    version = subprocess.check_output([TOOL, "--version"], text=True).splitlines()[0]
    checks = []
    units = {source: unit for source, unit in units_of(arguments.build).items() if unit in commands}
    commands |= {source: commands[unit] for source, unit in units.items()}
    for source in dict.fromkeys(units.get(path, path) for path in map(Path.resolve, arguments.sources)):
        command = command_for(source, commands)
        key = portable("\n".join([version, digest(".clang-tidy"), str(source), digest(str(source)), *command]))
        checks.append(Check(source, command, arguments.cache.resolve() / hashlib.sha256(key.encode()).hexdigest()))

    due = [check for check in checks if not check.passed_before()]
    print(f"{TOOL}: {len(due)} of {len(checks)} units to check", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = [check for check, passed in zip(due, pool.map(lambda check: check.run(started), due)) if not passed]
    for check in failed:
        print(f"failed: {portable(str(check.source))}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
