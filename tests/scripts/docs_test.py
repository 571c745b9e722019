#!/usr/bin/env python3
"""Runs the gpubench commands and the suites in the README, the docs and each --help, and follows the docs' links.

They run on a virtual machine of four cards. Real sizes would take days there, so `run` is a dry run, and `burn` and
`doctor` are cut short. The files that a command reads are made for it.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROGRAM = Path(os.environ["GPUBENCH_TEST_BIN"]) / "gpubench-virtual"
ENVIRONMENT = os.environ | {"GPUBENCH_VIRTUAL": "pascal,pascal60,volta,hopper"}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:^|[\s|])gpubench ([a-z][^#|>\n]*)")
BRIEF_BURN = {"--duration": "0.5s", "--memory": "1MiB"}
SHORTER = {"burn": BRIEF_BURN, "inspect": BRIEF_BURN | {"-d": "cuda:3"}, "doctor": {"--probes": "none"}}
SUITE = '{"benchmarks": [{"workload": "gemm", "size": 8, "dtype": "fp16"}]}'


def gpubench(folder: Path, *words: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [PROGRAM, *words], cwd=folder, env=ENVIRONMENT, input="", capture_output=True, text=True, check=False
    )


def lines_with_commands(folder: Path) -> Iterator[str]:
    for page in PAGES:
        for language, block in FENCED.findall(page.read_text()):
            if language == "sh":
                yield from (line for line in block.replace("\\\n", " ").splitlines() if "docker" not in line)
    yield from re.findall(r"`(gpubench [^`]*)`", PAGES[0].read_text())
    for command in re.findall(r"^  ([a-z]+)  ", gpubench(folder, "--help").stdout, re.MULTILINE):
        yield from gpubench(folder, command, "--help").stdout.split("Examples:")[1].splitlines()


def provide(folder: Path, command: str, word: str, result: Path) -> str:
    """Makes the file that a word names, or gives a word that can stand in for it."""
    if word.startswith("model=models/"):
        return "seed=1"
    if command == "run" and word.endswith(".gguf") and "=" not in word:
        return str(ROOT / "configs/models/smollm2-135m.json")
    word = word.replace("/data", str(folder)).replace("*", "1")
    if command == "import" and (word == "-" or "." in word):
        return str(ROOT / "tests/data/other_tools/made_up/llama-bench.json")
    target = folder / (word + "1.json" if word.endswith("/") else word)
    if command == "plan" and target.suffix == ".csv":
        target.write_text("card,price\np40,200\n")
    if target.suffix in (".json", ".yaml"):
        target.parent.mkdir(exist_ok=True)
        shutil.copy(result, target)
        if command == "run" and "suite" in word or target.suffix == ".yaml":
            target.write_text(SUITE)
    return word


def problem_with(words: list[str], folder: Path, results: dict[str, Path]) -> str:
    command = words[0]
    for option, value in SHORTER.get(command, {}).items():
        place = words.index(option) if option in words else len(words)
        words[place : place + 2] = [option, value]
    result = results.get(command, results["run"])
    words = [
        word if before in ("-o", "--trace") else provide(folder, command, word, result)
        for before, word in zip(["", *words], words)
    ]
    if command == "run" and "--dry-run" not in words:
        words.append("--dry-run")
    done = gpubench(folder, *words)
    # These cards are not the ones that the examples expect.
    findings = (1,) if command in ("doctor", "inspect") else ()
    return "" if done.returncode in (0, *findings) else f"status {done.returncode}: {done.stderr[-400:]}"


def broken_links(page: Path) -> Iterator[str]:
    for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", FENCED.sub("", page.read_text())):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor and target.exists() else []
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        if not target.exists() or (anchor and anchor not in anchors):
            yield f"{page.name}: nothing is at {link}"


def missing_tests() -> list[str]:
    sources = "".join(file.read_text() for file in (ROOT / "tests").rglob("*_test.cpp"))
    known = set(re.findall(r"^TEST\w*\((\w+),\s*(\w+)\)", sources, re.MULTILINE))
    named = re.findall(r"`([A-Z]\w+)\.(\w+)`", (ROOT / "docs/pitfalls.md").read_text())
    assert len(named) > 30, "the tests are no longer found"
    return [f"pitfalls.md: there is no test {'.'.join(test)}" for test in named if test not in known]


def main() -> int:
    problems = [problem for page in PAGES for problem in broken_links(page)] + missing_tests()
    problems += [f"the README does not link {page.name}" for page in PAGES[1:] if page.name not in PAGES[0].read_text()]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        results = {"run": folder / "run.saved", "doctor": folder / "doctor.saved"}
        gpubench(folder, "run", "gemm", "size=8", "-o", str(results["run"])).check_returncode()
        gpubench(folder, "doctor", "--probes", "none", "-o", str(results["doctor"]))

        commands = {found.strip() for line in lines_with_commands(folder) for found in COMMAND.findall(line)}
        blocks = [block for page in PAGES for _, block in FENCED.findall(page.read_text())]
        suites = [block for block in blocks if re.search(r'^(benchmarks|.*"benchmarks"):', block, re.MULTILINE)]
        for number, suite in enumerate(suites):
            (folder / f"{number}.yml").write_text(suite)
            commands.add(f"run {number}.yml")
        assert len(commands) > 60 and suites, "the commands are no longer found"
        for command in sorted(commands):
            if problem := problem_with(shlex.split(command), folder, results):
                problems.append(f"gpubench {command}: {problem}")
    print(f"{len(commands)} commands", *problems, sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
