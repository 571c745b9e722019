#!/usr/bin/env python3
"""Checks every declaration of nvml_subset.h against the real nvml.h. Arguments: the C++ compiler and nvml.h."""

import re
import subprocess
import sys
from pathlib import Path

subset = (Path(__file__).resolve().parents[2] / "src/backend/nvidia/nvml_subset.h").read_text()
constants = re.findall(r"\b(NVML_\w+|nvml\w+(?<!_t)) = ", subset)
functions = re.findall(r"^nvmlReturn_t nvml\w+\([^;]*;", subset, re.MULTILINE)
records = re.findall(r"^(?:struct|union) (\w+) \{([^}]*)\}", subset, re.MULTILINE)
enums = re.findall(r"^enum (\w+)", subset, re.MULTILINE)
assert len(constants) > 30 and len(functions) > 40 and len(records) > 5 and len(enums) > 10

lines = ["#include <cstddef>", "namespace subset {", subset.replace("#pragma once", ""), "}"]
# Many are macros in the real header, which would replace the names from there on.
lines += [f"constexpr long long subset_{name} = subset::{name};" for name in constants]
lines += ["#define NVML_NO_UNVERSIONED_FUNC_DEFS", f'#include "{sys.argv[2]}"']
lines += [f"static_assert(subset_{name} == static_cast<long long>({name}));" for name in constants]
lines += [f"static_assert(sizeof(subset::{name}) == sizeof({name}));" for name in enums + [r for r, _ in records]]
for record, body in records:
    for field in re.findall(r"(\w+)(?:\[\d+\])?[,;]", body):
        lines.append(f"static_assert(offsetof(subset::{record}, {field}) == offsetof({record}, {field}));")
        lines.append(f"static_assert(sizeof(subset::{record}::{field}) == sizeof({record}::{field}));")
# A C function cannot be overloaded, so one that differs is an error, and one that the header lacks is too.
for function in functions:
    lines += [f"static_assert(sizeof(&{function.split()[1].split('(')[0]}) > 0);", f'extern "C" {function}']

command = [sys.argv[1], "-std=c++20", "-w", "-fsyntax-only", "-x", "c++", "-"]
sys.exit(subprocess.run(command, input="\n".join(lines), text=True, check=False).returncode)
