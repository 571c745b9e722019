#!/usr/bin/env bash
# What only the machine code shows: that no timed kernel uses the stack, and that the products use their instructions.
# Usage: sass_test.sh TOOLKIT_BIN KERNEL_OBJECT...
set -euo pipefail
PATH=$1:$PATH
shift
readonly skipped=77

if ! command -v cuobjdump >/dev/null || ! command -v nvdisasm >/dev/null; then
  echo "skipped: this needs cuobjdump and nvdisasm"
  exit $skipped
fi

timed=() products=()
for object in "$@"; do
  [[ $object == */fill.cu.o ]] || timed+=("$object")
  [[ $object != */mmq.cu.o && $object != */grouped_mma.cu.o && $object != */flash_*.cu.o ]] || products+=("$object")
done

for object in "${timed[@]}"; do cuobjdump -res-usage "$object"; done | awk -v skipped=$skipped '
  /arch = sm_/ { arch = $3 }
  /Function / { name = $2 }
  /STACK:/ { ++kernels; if (!/ STACK:0 / || !/ LOCAL:0 /) { print "FAILED: " name " uses the stack on " arch; failed = 1 } }
  END {
    if (kernels == 0) { print "skipped: this build has no machine code"; exit skipped }
    if (!failed) print "ok: none of " kernels " kernels uses the stack"
    exit failed
  }'

for object in "${products[@]}"; do cuobjdump -sass "$object"; done | awk '
  /arch = sm_/ { arch = substr($3, 4) + 0; if (arch >= 61 && arch <= 75) expected["IDP on sm_" arch]
                 if (arch >= 75) { expected["IMMA on sm_" arch]; expected["HMMA on sm_" arch] } }
  /Function :/ {
    wanted = ""
    if (/mmq_kernel.*Dp4aProduct/ && arch >= 61 && arch <= 75) wanted = "IDP"
    if (/mmq_kernel.*MmaProduct/ && arch >= 75) wanted = "IMMA"
    if (/flash_attention_(forward|gradients)|grouped_mma_kernel/ && arch >= (/bfloat16/ ? 80 : 75)) wanted = "HMMA"
    kernel = $3 " on sm_" arch
    if (wanted != "") { lacks[kernel] = wanted; ++expected[wanted " on sm_" arch] }
  }
  wanted != "" && index($0, " " wanted ".") { delete lacks[kernel] }
  END {
    for (kernel in lacks) { print "FAILED: no " lacks[kernel] " in " kernel; failed = 1 }
    for (each in expected) {
      print (expected[each] > 0 ? "ok: " expected[each] " kernels for " : "FAILED: no kernel for ") each
      if (expected[each] == 0) failed = 1
    }
    exit failed
  }'
