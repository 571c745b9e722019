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

# A machine whose devices are the lines of $DEVICES: id, PCI address, whether it is integrated, and name.
stand_in gpubench <<'SCRIPT'
if [[ $1 == devices ]]; then
  while read -r id address integrated name; do
    printf '"id": "%s",\n"name": "%s",\n"pci_address": "%s",\n"integrated": %s,\n"usable": true\n' \
      "$id" "$name" "$address" "$integrated"
  done <<<"$DEVICES"
  exit
fi
echo "ran $2 on $4 with <${LD_LIBRARY_PATH##*/}>"
[[ $1 == run && $5 == --output ]] || exit 0
result() { printf '      "id": "%s",\n      "status": "%s",\n      "headline": "rate",\n        "rate": %s,\n' "$@"; }
{
  sed -n "s/^$4 \([^ ]*\).*/      \"pci_address\": \"\1\"/p" <<<"$DEVICES"
  [[ $4 == cuda:* ]] && rates=(200 50 10) status=ok || rates=(192 25 9) status=failed
  result bandwidth/kind=copy,size=1GiB ok "${rates[0]}"
  result gemm/m=8192,dtype=fp16 ok "${rates[1]}"
  result llm/phase=decode "$status" "${rates[2]}"
} >"$6"
SCRIPT
stand_in test_device <<'SCRIPT'
echo "[ RUN      ] On.$GPUBENCH_TEST_DEVICE"
SCRIPT
export DEVICES=$'cuda:0 0:2 false P40\nvulkan:0 0:1 false MI50\nvulkan:1 0:2 false P40'
expect 0 $'96% 95% met      bandwidth/kind=copy,size=1GiB\n' quick ops parity
grep -qE '50\.0 +25\.0 rate +50% 60% MISSED +gemm' gpu-check-logs/vulkan-1/parity.log
grep -qE 'not measured by Vulkan +llm' gpu-check-logs/vulkan-1/parity.log
grep -qF On.cuda:0 gpu-check-logs/ops.log
grep -qF On.vulkan:1 gpu-check-logs/vulkan-1/ops.log
expect 0 "skipped: it needs the quick suite of one card" --device vulkan:0 quick parity
expect 0 "skipped: it does not apply to Vulkan" --device vulkan:0 libraries

DEVICES=$'vulkan:0 0:1 false MI50\nvulkan:1 0:2 true UHD\nvulkan:2 - true Apple M1\nvulkan:3 - true llvmpipe'
expect 0 "ran smoke on vulkan:0"
[[ $(awk 'NF { printf "%s ", $1 "/" $2 }' gpu-check-logs/summary.txt) == "$(printf '%s ' vulkan:0/devices \
  vulkan:{0,2}/{smoke,quick,ops,quantized,models,parity})" ]]
expect 0 "ran smoke on vulkan:3" --device vulkan:3 quick
expect 2 "none of those stages applies" sanitizer

mkdir -p lib/vulkan-loader
stand_in ldconfig <<<'echo libc.so.6'
LD_LIBRARY_PATH='' expect 0 "with <vulkan-loader>" smoke
stand_in ldconfig <<<'echo libvulkan.so.1'
LD_LIBRARY_PATH='' expect 0 "with <>" smoke
DEVICES=

expect 0 "skipped: false has no PyTorch" bench
expect 2 "no stage or option 'opps'" opps
