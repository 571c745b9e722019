#!/usr/bin/env bash
# How gpu-check meets failures, in a bundle of stand-in programs.
set -euo pipefail
bundle=$(mktemp -d)
trap 'rm -rf "$bundle"' EXIT
mkdir "$bundle/bin" "$bundle/scripts"
cp "$(dirname "$0")/../../scripts/gpu-check" "$bundle/scripts"
cd "$bundle"

stand_in() { { echo '#!/usr/bin/env bash' && cat; } >"bin/$1" && chmod +x "bin/$1"; }

expect() {
  local wanted_status=$1 wanted_text=$2 output status=0
  shift 2
  output=$(PATH=$bundle/bin:$PATH PYTHON=false scripts/gpu-check "$@" 2>&1) || status=$?
  [[ $status == "$wanted_status" && $output == *"$wanted_text"* ]] ||
    { echo "gpu-check $* gave status $status and: $output"; exit 1; }
}

stand_in test_device <<'SCRIPT'
for test in Op.Passes Op.Fails Op.Crashes Op.Last; do
  [[ $2 != *:$test* ]] || continue
  echo "[ RUN      ] $test"
  [[ -z $failed ]] || { echo "[  SKIPPED ] $test"; continue; }
  [[ $test != Op.Crashes ]] || exit 139
  [[ $test == Op.Fails ]] && echo "[  FAILED  ] $test" && failed=1 || echo "[       OK ] $test"
done
exit "${failed:-0}"
SCRIPT
expect 1 $'failed: Op.Fails\ngpu-check: failed: Op.Crashes' ops
grep -qF '[       OK ] Op.Last' gpu-check-logs/ops.log

stand_in test_device <<<'exit 0'
expect 1 "no test matches" models
stand_in test_device <<<'sleep 60'
expect 1 "FAILED: out of time" --budget 1 ops

stand_in test_cuda <<<'exit 0'
expect 1 " s  passed" --budget 7 models libraries # A stage that hangs leaves the next its share.

stand_in compute-sanitizer <<<'echo "========= Error: Device not supported."; exit 1'
expect 0 "skipped: compute-sanitizer refuses this machine" sanitizer
stand_in compute-sanitizer <<<'echo "========= Invalid __global__ write of size 4 bytes"; exit 1'
expect 1 "Invalid __global__ write" sanitizer

stand_in gpubench <<<'echo "\"id\": \"cuda:0\""'
expect 0 "skipped: it needs two GPUs" peers
stand_in gpubench <<'SCRIPT'
printf '"id": "cuda:%s"\n' 0 1
echo "ran $2"
[[ $2 != p2p ]]
SCRIPT
expect 1 "ran llm" peers

stand_in gpubench <<'SCRIPT'
echo "{\"dropped_plans\": [{\"library\": $LIBRARY}]}" >"${*: -1}"
[[ ! -f $2 ]] || cat "$2"
echo "$*"
SCRIPT
LIBRARY=true expect 0 "weights: q4_k_m" quick quantized
for stage in quick quantized; do LIBRARY=false expect 1 "a kernel of gpubench was dropped" "$stage"; done
stand_in llama-bench <<<'echo "Available devices:"'
expect 0 "skipped: llama-bench finds no CUDA device" llamacpp
stand_in llama-bench <<<'echo "  CUDA0: a card"'
LIBRARY=true expect 0 "prompt: [512, 8192], engine: [gpubench, llama.cpp]" llamacpp
LIBRARY=true expect 0 "--llama-bench bin/llama-bench" llamacpp --llama-bench bin/llama-bench
expect 2 "is not a program" --llama-bench bin

expect 0 "skipped: false has no PyTorch" bench
expect 2 "no stage or option 'opps'" opps
