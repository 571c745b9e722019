#!/usr/bin/env bash
# Usage: with_instruction_set.sh ISA FLAG COMMAND...
# Runs the command with oneDNN and the CPU backend capped at ISA, or skips it if /proc/cpuinfo lacks FLAG.
set -euo pipefail
if ! grep -qw "$2" /proc/cpuinfo; then
  echo "this processor has no $2"
  exit 77
fi
ONEDNN_MAX_CPU_ISA=$1 exec "${@:3}"
