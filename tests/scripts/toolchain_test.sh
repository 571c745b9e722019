#!/usr/bin/env bash
# Which toolchain the scripts choose and install, on machines made of stand-in commands.
set -euo pipefail
library=$(realpath "$(dirname "$0")/../../scripts/toolchain.sh")
machine=$(mktemp -d)
trap 'rm -rf "$machine"' EXIT
mkdir "$machine/bin" "$machine/include"
for tool in bash cat chmod cmp cp dirname flock grep head id mkdir mv realpath rm sed sort uname; do
  ln -s "$(command -v "$tool")" "$machine/bin"
done

stand_in() { printf '#!%s\n%s\n' "$machine/bin/bash" "$2" >"$machine/bin/$1" && chmod +x "$machine/bin/$1"; }
card() { stand_in nvidia-smi "[[ \$1 == *compute_cap ]] && echo $1 || echo $2"; }

# Runs the command on that machine, and wants the text in its output.
expect() {
  local output
  output=$(env -i system_root="$machine" GPUBENCH_BUILD_DIR="$machine/build" HOME="$machine" PATH="$machine/bin" CUDA_HOME="$machine/none" \
    bash -euo pipefail -c "source \"\$0\"; $1" "$library" 2>&1) || true
  [[ $output == *"$2"* ]] || { echo "'$1' gave '$output', not '$2'"; exit 1; }
}

expect choose_toolchain $'since there is no nvcc.\nconda'

# With no card, a run needs no toolkit. One with no driver still counts, and a whole build is kept.
# shellcheck disable=SC2016 # That shell expands it.
can_run='choose_what_can_run; echo "<$with_cuda ${CUDAARCHS:-}>"'
expect "$can_run" $'without CUDA. scripts/build makes the whole program.\n<OFF >'
expect "CUDAARCHS=86; $can_run" "<ON 86>"
# shellcheck disable=SC2016
expect 'choose_what_can_run; choose_environment; grep -cE "cuda-|cudnn|gxx" "$environment"; echo "${conda_prefix##*/}"' $'\n1\nenv-cpu'
mkdir -p "$machine/build" "$machine/sys/bus/pci/devices/0" "$machine/dev/dri"

# A run builds Vulkan only where something could use it.
# shellcheck disable=SC2016
vulkan_after() { expect "$1"'; echo "<$with_vulkan>"' "<$2>"; }
pci_device() { echo "$1" >"$machine/sys/bus/pci/devices/0/vendor" && echo "$2" >"$machine/sys/bus/pci/devices/0/class"; }
vulkan_after "choose_what_can_run quick" OFF
vulkan_after "choose_what_can_run quick --device=vulkan:0" auto
vulkan_after "with_vulkan=ON; choose_what_can_run" ON
vulkan_after "ldconfig() { echo libvulkan.so.1; }; choose_what_can_run" auto
pci_device 0x1002 0x038000 # An MI50.
vulkan_after choose_what_can_run auto
pci_device 0x8086 0x020000 # A network card.
vulkan_after choose_what_can_run OFF
pci_device 0x1a03 0x030000 # A BMC.
vulkan_after choose_what_can_run OFF
touch "$machine/dev/dri/renderD128"
vulkan_after choose_what_can_run auto
rm "$machine/dev/dri/renderD128"
echo -DGPUBENCH_VULKAN=ON >"$machine/build/settings.txt"
vulkan_after choose_what_can_run auto

echo "conda -DGPUBENCH_CUDA=ON -DCMAKE_CUDA_ARCHITECTURES=75-real " >"$machine/build/settings.txt"
expect "$can_run" "<ON 75-real>"
rm "$machine/build/settings.txt"
echo 0x10de >"$machine/sys/bus/pci/devices/0/vendor"
expect "$can_run" "<ON >"

# shellcheck disable=SC2016 # The stand-in expands it.
stand_in nvcc '[[ $1 == --version ]] && echo "tools, release 13.0, V13.0.88" || printf "sm_75\nsm_90\n"'
stand_in cmake 'echo cmake version 3.25.1'
stand_in dpkg-query 'echo -n installed'
touch "$machine/include/cudnn_graph.h"
expect choose_toolchain system
stand_in nvidia-smi 'echo "NVIDIA-SMI has failed"; exit 9'
expect choose_toolchain system
card 9.0 580.65.06
expect choose_toolchain system
card 6.1 580.65.06
expect choose_toolchain $'compute capability 6.1.\nconda'
expect 'GPUBENCH_TOOLCHAIN=system choose_toolchain' system
card 9.0 570.26
expect choose_toolchain "driver 570.26 is too old"
card 9.0 580.65.06
stand_in cmake 'echo cmake version 3.22.1'
expect choose_toolchain "CMake is older"
expect 'GPUBENCH_TOOLCHAIN=sytem choose_toolchain' "must be conda or system"

# With no conda tool, micromamba is fetched; the environment is made once.
stand_in curl 'exit 6'
expect install_environment "could not download micromamba"
# shellcheck disable=SC2016
options='use_vulkan; echo "${cmake_options[*]}"'
expect "$options" $'not to try.\n-DGPUBENCH_VULKAN=OFF'
expect "require_vulkan; $options" "error: set VULKAN_SDK"
expect "VULKAN_SDK=/mine; $options" "-DGPUBENCH_VULKAN=ON -DVULKAN_SDK=/mine "
expect "with_vulkan=no; $options" "must be ON or OFF"
# shellcheck disable=SC2016
stand_in downloaded 'mkdir -p "$4"; echo created'
# shellcheck disable=SC2016
stand_in curl 'cp "$HOME/bin/downloaded" "$5"'
expect "with_vulkan=OFF; $options" "-DGPUBENCH_VULKAN=OFF -DVULKAN_SDK= "
[[ ! -e $machine/.cache/gpubench/bin/micromamba ]] || { echo "conda was fetched with Vulkan off"; exit 1; }
expect "$options" "=ON -DVULKAN_SDK=$machine/.cache/gpubench/vulkan -DGPUBENCH_VULKAN_TEST_PREFIX:PATH= "
expect "install_vulkan_test_driver; $options" "TEST_PREFIX:PATH=$machine/.cache/gpubench/vulkan-tests "
stand_in cmake 'echo cmake version 3.25.1'
expect choose_toolchain system # Vulkan's SDK is no reason to change it.
expect install_environment created
expect '{ echo -n "<"; install_environment; echo ">"; } 2>&1' "<>"
expect choose_toolchain conda
