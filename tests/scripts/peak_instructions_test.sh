#!/usr/bin/env bash
# The loops of `peak` multiply the same values again and again. A compiler that moves the product out of the loop still
# gives the right sums, so only the machine code shows that additions would be timed.
# Usage: peak_instructions_test.sh TOOLKIT_BIN PRODUCT_LOOP_OBJECT
set -euo pipefail
PATH=$1:$PATH
readonly skipped=77

if ! command -v cuobjdump >/dev/null || ! command -v nvdisasm >/dev/null; then
  echo "skipped: this needs cuobjdump and nvdisasm"
  exit $skipped
fi

# A loop is 8 chains or more, unrolled 4 times. The tensor cores' loops are volatile assembly, which cannot be moved.
cuobjdump -sass "$2" | awk -v least=32 -v skipped=$skipped '
  /arch = sm_/ { arch = substr($3, 4) + 0; ++architectures }
  /Function :/ {
    wanted = ""
    if (/FmaIfE/) wanted = "FFMA"
    if (/FmaIdE/) wanted = "DFMA"
    if (/FmaHalf2/ && arch >= 53) wanted = "HFMA2"
    if (/Dp4a/ && arch >= 61) wanted = "IDP"
    loop = wanted " on sm_" arch
    if (wanted != "") { found[loop] = 0; ++loops }
  }
  wanted != "" && $0 ~ "[ {]" wanted "[ .]" { ++found[loop] }
  END {
    if (architectures == 0) { print "skipped: this build has no machine code"; exit skipped }
    if (loops < 2 * architectures) { print "FAILED: the fp32 and fp64 loops were not found"; exit 1 }
    for (loop in found) {
      print (found[loop] < least ? "FAILED: only " : "ok: ") found[loop] " " loop
      if (found[loop] < least) failed = 1
    }
    exit failed
  }'
