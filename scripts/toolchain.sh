# shellcheck shell=bash
# Sourced by the other scripts: chooses a toolchain, installs what it lacks, and builds with it (docs/install.md).

root=$(cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpubench
conda_prefix=$cache/env
environment=$root/environment.yml
with_cuda=ON
with_vulkan=${GPUBENCH_VULKAN:-auto} # auto is ON, unless the SDK cannot be downloaded.
build_dir=${GPUBENCH_BUILD_DIR:-$root/build}
# Paths are hashed relative to the checkout, so that another clone finds the same objects.
export CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1

debian_packages=(g++ cmake ninja-build ccache libcli11-dev nlohmann-json3-dev libyaml-cpp-dev libfmt-dev libspdlog-dev
  libdnnl-dev libpcre2-dev libgtest-dev libboost-context-dev)

say() { echo "$*" >&2; }
die() { say "error: $*"; exit 1; }
have() { command -v "$1" >/dev/null; }

# One line for each card. nvidia-smi prints its complaints to stdout.
query_cards() { { nvidia-smi --query-gpu="$1" --format=csv,noheader 2>/dev/null || true; } | sed -n '/^[0-9.]\+$/p'; }

# A card whose driver is missing counts, so that gpubench can say what is wrong with it.
has_nvidia_card() {
  [[ -n $(query_cards compute_cap) || -e ${system_root:-}/dev/nvidiactl ]] ||
    grep -qsx 0x10de "${system_root:-}"/sys/bus/pci/devices/*/vendor
}

# NVIDIA's, AMD's or Intel's display controller or accelerator, with or without a driver; or whatever has a render node,
# such as Apple's GPU. A server's BMC is neither.
has_gpu() {
  local device
  ! has_nvidia_card && ! compgen -G "${system_root:-}/dev/dri/renderD*" >/dev/null || return 0
  for device in "${system_root:-}"/sys/bus/pci/devices/*; do
    ! grep -qsxE '0x(1002|8086)' "$device/vendor" || ! grep -qsE '^0x(03|12)' "$device/class" || return 0
  done
  return 1
}

has_vulkan_loader() {
  [[ $(PATH=$PATH:${system_root:-}/sbin ldconfig -p 2>/dev/null) == *libvulkan.so.1* ]] ||
    [[ -n ${VK_DRIVER_FILES:-}${VK_ICD_FILENAMES:-} ]]
}

# ---- Debian's packages ----

missing_packages() {
  local package
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null | head -c 9) == installed ]] || echo "$package"
  done
}

can_install_packages() { have apt-get && { [[ $(id -u) == 0 ]] || have sudo; }; }

install_packages() {
  local missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
  have dpkg-query || { say "This is not Debian or Ubuntu; assuming that the equivalents of these are here: $*"; return; }
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} > 0)) || return 0
  can_install_packages || die "as root, run: apt-get install ${missing[*]}"
  [[ $(id -u) == 0 ]] || apt=(sudo "${apt[@]}")
  say "Installing with apt, which states the size first: ${missing[*]}"
  "${apt[@]}" update >&2
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2
}

# ---- The system toolchain: the installed CUDA toolkit, with Debian's packages ----

system_nvcc() { PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v nvcc; }

has_recent_cmake() {
  local version
  version=$({ cmake --version || apt-cache show --no-all-versions cmake | grep '^Version'; } 2>/dev/null |
    grep -oE '[0-9]+\.[0-9]+' | sed -n 1p)
  printf '3.25\n%s\n' "${version:-3.25}" | sort -CV
}

has_cudnn() {
  local folder
  for folder in "$(dirname "$(realpath "$1")")/../include" /usr/local/include /usr/include /usr/include/*-linux-gnu; do
    [[ ! -f $folder/cudnn_graph.h ]] || return 0
  done
  return 1
}

cuda_obstacle() {
  local nvcc major card driver
  nvcc=$(system_nvcc) || { echo "there is no nvcc"; return; }
  major=$("$nvcc" --version | sed -n 's/.*release \([0-9]*\)\..*/\1/p')
  ((major >= 12)) || { echo "CUDA $major is too old"; return; }
  for card in $(query_cards compute_cap); do
    grep -qx "sm_${card/./}" <<<"$("$nvcc" --list-gpu-code)" ||
      { echo "CUDA $major does not support the card of compute capability $card"; return; }
  done
  for driver in $(query_cards driver_version); do
    ((major < 13 || ${driver%%.*} >= 580)) || { echo "driver $driver is too old for CUDA $major"; return; }
  done
  has_cudnn "$nvcc" || echo "cuDNN 9's headers are not installed"
}

# Prints why the system toolchain will not do, or nothing.
system_obstacle() {
  local obstacle=
  [[ $with_cuda == OFF ]] || obstacle=$(cuda_obstacle)
  [[ -z $obstacle ]] || { echo "$obstacle"; return; }
  has_recent_cmake || { echo "CMake is older than 3.25"; return; }
  [[ -z $(missing_packages "${debian_packages[@]}") ]] || can_install_packages || echo "apt cannot install packages here"
}

use_system() {
  local nvcc obstacle
  toolchain_id=system
  cmake_options=("-DGPUBENCH_WERROR=${GPUBENCH_WERROR:-OFF}")
  if [[ $with_cuda == ON ]]; then
    nvcc=$(system_nvcc) || die "the system toolchain needs nvcc, on PATH or under CUDA_HOME; or use GPUBENCH_TOOLCHAIN=conda"
    toolchain_id+=" $(realpath "$nvcc")"
    cmake_options+=("-DCMAKE_CUDA_COMPILER=$nvcc")
  fi
  obstacle=$(system_obstacle)
  [[ -z $obstacle ]] || say "warning: $obstacle; GPUBENCH_TOOLCHAIN=conda brings its own toolkit"
  install_packages "${debian_packages[@]}"
}

# ---- conda's environments, which need no privileges ----

conda_on_path() { command -v micromamba || command -v mamba || command -v conda; }
conda_tool() { conda_on_path || command -v "$cache/bin/micromamba"; }

fetch_micromamba() {
  local machine url
  machine=$(uname -m)
  url=https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-linux-${machine/x86_64/64}
  say "Downloading micromamba, about 20 MB, from $url"
  mkdir -p "$cache/bin"
  curl --fail --location --no-progress-meter --output "$cache/bin/micromamba.part" "$url" ||
    die "could not download micromamba; put it, mamba or conda on PATH"
  chmod +x "$cache/bin/micromamba.part"
  mv "$cache/bin/micromamba.part" "$cache/bin/micromamba"
}

# Packages need these texts, which conda leaves in a download cache that may be emptied.
keep_licenses() {
  local prefix=$1 record unpacked
  for record in "$prefix"/conda-meta/*.json; do
    [[ -f $record ]] || continue
    unpacked=$(sed -n 's/^ *"extracted_package_dir": "\(.*\)",\?$/\1/p' "$record")
    [[ -d $unpacked/info/licenses ]] || continue
    mkdir -p "$prefix/conda-licenses"
    cp -RLT "$unpacked/info/licenses" "$prefix/conda-licenses/$(basename "$record" .json)"
  done
}

# Usage: copy_licenses PREFIX FOLDER PACKAGE...
copy_licenses() {
  local package
  mkdir -p "$2"
  for package in "${@:3}"; do cp -RT "$1/conda-licenses/$package"-[0-9]* "$2/$package"; done
}

is_installed() { cmp -s "$1" "$2/environment.yml"; }

# Usage: create_environment FILE FOLDER NOTICE. The copy of the file is written last, so an interrupted installation
# starts again.
create_environment() (
  local file=$1 folder=$2
  ! is_installed "$file" "$folder" || exit 0 # Without waiting for the download of another.
  mkdir -p "$cache"
  exec 9>"$cache/env.lock"
  flock 9
  ! is_installed "$file" "$folder" || exit 0
  conda_tool >/dev/null || fetch_micromamba
  say "$3 in $folder"
  rm -rf "$folder"
  # The override lets it install whatever the driver's age: gpubench explains an old driver better than a solver does.
  CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true CONDA_OVERRIDE_CUDA=12.9 \
    "$(conda_tool)" env create --prefix "$folder" --file "$file" >&2 ||
    die "could not create the environment; check the network and the free space in $cache"
  keep_licenses "$folder"
  cp "$file" "$folder/environment.yml"
)

vulkan_prefix=$cache/vulkan
vulkan_test_prefix=$cache/vulkan-tests
llama_cpp_prefix=$cache/llama-cpp

install_vulkan_sdk() {
  create_environment "$root/environments/vulkan.yml" "$vulkan_prefix" \
    "Downloading glslc and Vulkan's headers from conda-forge, once. They take 90 MB"
}

install_vulkan_test_driver() {
  create_environment "$root/environments/vulkan-tests.yml" "$vulkan_test_prefix" \
    "Downloading Vulkan's loader, validation layers and lavapipe from conda-forge, once. They take 310 MB"
}

install_llama_cpp() {
  create_environment "$root/environments/llama-cpp.yml" "$llama_cpp_prefix" \
    "Downloading llama.cpp from conda-forge, once. It takes 1 GB"
}

# ---- The conda toolchain: environment.yml ----

install_environment() {
  local notice="Downloading the toolchain in environment.yml from conda-forge: CUDA 12.9, cuBLAS, cuDNN, NCCL, GCC and a few
C++ libraries. That is 1.8 GB, once, and takes 4.5 GB"
  [[ $with_cuda == ON ]] || notice="Downloading GCC and a few C++ libraries from conda-forge, once. They take 1.2 GB"
  create_environment "$environment" "$conda_prefix" "$notice"
}

# The same without CUDA and the tests' libraries, unless the whole is there already.
choose_environment() {
  [[ $with_cuda == OFF ]] && ! is_installed "$environment" "$conda_prefix" || return 0
  mkdir -p "$cache"
  grep -vE '^ *- (cuda-|libcublas|cudnn|nccl|cutlass|gtest|libboost)' "$environment" >"$cache/environment-cpu.yml"
  conda_prefix=$cache/env-cpu environment=$cache/environment-cpu.yml
}

use_conda() {
  choose_environment
  install_environment
  local compiler targets=("$conda_prefix"/targets/*-linux)
  compiler=$conda_prefix/bin/$(uname -m)-conda-linux-gnu
  export PATH=$conda_prefix/bin:$PATH
  toolchain_id="conda $conda_prefix $(cksum <"$environment")"
  cmake_options=("-DCMAKE_PREFIX_PATH=$conda_prefix" "-DCMAKE_C_COMPILER=$compiler-gcc" "-DCMAKE_CXX_COMPILER=$compiler-g++"
    "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags" # Its libraries then come before any in LD_LIBRARY_PATH.
    "-DGPUBENCH_WERROR=${GPUBENCH_WERROR:-ON}")
  [[ $with_cuda == OFF ]] || cmake_options+=("-DCMAKE_PREFIX_PATH=$conda_prefix;${targets[0]}"
    "-DCMAKE_CUDA_COMPILER=$conda_prefix/bin/nvcc" "-DCMAKE_CUDA_HOST_COMPILER=$compiler-g++")
}

# ---- Vulkan, for either toolchain ----

# For the scripts whose work would be incomplete without it.
require_vulkan() { [[ $with_vulkan != auto ]] || with_vulkan=ON; }

# Neither prefix joins PATH or CMAKE_PREFIX_PATH, so none of their libraries reaches the program.
use_vulkan() {
  local sdk=${VULKAN_SDK:-} test_prefix=
  [[ $with_vulkan =~ ^(auto|ON|OFF)$ ]] || die "GPUBENCH_VULKAN is '$with_vulkan'; it must be ON or OFF"
  if [[ $with_vulkan != OFF && -z $sdk ]]; then
    if install_vulkan_sdk; then
      sdk=$vulkan_prefix
    else
      [[ $with_vulkan == auto ]] || die "set VULKAN_SDK to an SDK of your own, or GPUBENCH_VULKAN=OFF to do without"
      say "warning: this builds without Vulkan. Set VULKAN_SDK to an SDK of your own, or GPUBENCH_VULKAN=OFF not to try."
      with_vulkan=OFF
    fi
  fi
  require_vulkan
  # Whichever script runs, so that the next one need not configure again.
  ! is_installed "$root/environments/vulkan-tests.yml" "$vulkan_test_prefix" || test_prefix=$vulkan_test_prefix
  [[ $with_vulkan == ON ]] || sdk='' test_prefix=''
  # CMake would keep what it found in an earlier SDK.
  cmake_options+=("-DGPUBENCH_VULKAN=$with_vulkan" "-DVULKAN_SDK=$sdk" "-DGPUBENCH_VULKAN_TEST_PREFIX:PATH=$test_prefix"
    -UGLSLC -UVULKAN_INCLUDE_DIR -UVMA_INCLUDE_DIR)
}

# ---- Building ----

choose_toolchain() {
  local obstacle
  case ${GPUBENCH_TOOLCHAIN:-} in
    conda | system) echo "$GPUBENCH_TOOLCHAIN" ;;
    "")
      if conda_on_path >/dev/null; then echo conda && return; fi
      # A micromamba that was downloaded for Vulkan alone must not bring the whole toolchain after it.
      if conda_tool >/dev/null && [[ -d $cache/env || -d $cache/env-cpu ]]; then echo conda && return; fi
      obstacle=$(system_obstacle)
      if [[ -z $obstacle ]]; then echo system && return; fi
      say "Using conda-forge's toolchain, since $obstacle."
      echo conda
      ;;
    *) die "GPUBENCH_TOOLCHAIN is '$GPUBENCH_TOOLCHAIN'; it must be conda or system" ;;
  esac
}

is_recorded() { [[ -f $build_dir/$1 && $(<"$build_dir/$1") == "$2" ]]; }

# Sets up the toolchain, and runs CMake unless nothing has changed. Arguments go to CMake.
# shellcheck disable=SC2120 # Most callers have none.
configure() {
  local toolchain settings fresh=()
  toolchain=$(choose_toolchain)
  "use_$toolchain"
  use_vulkan
  cmake_options+=("-DGPUBENCH_CUDA=$with_cuda" "-DGPUBENCH_TESTS=$with_cuda" -DGPUBENCH_EVERY_CARD=OFF "$@")
  ! have ccache || cmake_options+=(-DCMAKE_{CXX,CUDA}_COMPILER_LAUNCHER=ccache)
  if [[ -n ${CUDAARCHS:-} ]]; then
    cmake_options+=("-DCMAKE_CUDA_ARCHITECTURES=$CUDAARCHS")
  else
    cmake_options+=(-UCMAKE_CUDA_ARCHITECTURES)
  fi
  settings="$toolchain_id ${cmake_options[*]} $(query_cards compute_cap)"
  ! is_recorded settings.txt "$settings" || return 0
  if ! is_recorded toolchain.txt "$toolchain_id"; then
    fresh=(--fresh)
    [[ ! -f $build_dir/build.ninja ]] || ninja -C "$build_dir" -t clean >/dev/null 2>&1 || true
  fi
  rm -f "$build_dir/settings.txt"
  cmake "${fresh[@]}" -S "$root" -B "$build_dir" -G Ninja "${cmake_options[@]}" >&2
  echo "$toolchain_id" >"$build_dir/toolchain.txt"
  echo "$settings" >"$build_dir/settings.txt"
}

# Leaves out each backend that nothing here could use, unless an earlier build has it. Arguments are those of the run.
choose_what_can_run() {
  if [[ $with_vulkan == auto && -z ${VULKAN_SDK:-} && $* != *vulkan* ]] && ! has_gpu && ! has_vulkan_loader; then
    grep -qs -e -DGPUBENCH_VULKAN=ON "$build_dir/settings.txt" || with_vulkan=OFF
  fi
  [[ -z ${CUDAARCHS:-} ]] && ! has_nvidia_card || return 0
  if grep -qs -e -DGPUBENCH_CUDA=ON "$build_dir/settings.txt"; then
    CUDAARCHS=$(sed -n 's/.*-DCMAKE_CUDA_ARCHITECTURES=\([^ ]*\).*/\1/p' "$build_dir/settings.txt")
  else
    with_cuda=OFF
    say "There is no NVIDIA card here, so this builds without CUDA. scripts/build makes the whole program."
  fi
}

build() { cmake --build "$build_dir" --target "$@" >&2; }

# The bundle and the linter keep a build of their own, by default with the system toolchain.
configure_system_build() {
  build_dir=${GPUBENCH_BUILD_DIR:-$root/build-system}
  GPUBENCH_TOOLCHAIN=${GPUBENCH_TOOLCHAIN:-system} configure
}
