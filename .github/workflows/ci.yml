# Runs .ci/run, and on a tag attaches the packages to its release (docs/install.md).
name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    container:
      image: debian:12 # The linters' packages are Debian's.
      options: --init # Tests wait for killed processes to be reaped.
      volumes:
        - /usr/local/lib/android:/unused/android
        - /usr/share/dotnet:/unused/dotnet
    defaults:
      run:
        shell: bash
    env:
      DEBIAN_FRONTEND: noninteractive
      XDG_CACHE_HOME: /var/cache/ci
      CCACHE_MAXSIZE: 2G
    steps:
      - name: Make room for the toolchains
        run: find /unused -mindepth 2 -delete

      - name: Install the system toolchain's CUDA and cuDNN
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates curl git procps python3 zstd
          curl --fail --location --output /tmp/keyring.deb \
            https://developer.download.nvidia.com/compute/cuda/repos/debian12/x86_64/cuda-keyring_1.1-1_all.deb
          dpkg --install /tmp/keyring.deb
          apt-get update
          apt-get install -y --no-install-recommends cuda-{nvcc,cudart-dev,cuobjdump,nvml-dev,nvrtc,nvtx}-13-0 \
            libcublas-dev-13-0 libcudnn9-dev-cuda-13 libnccl-dev
          apt-get clean
          git config --system --add safe.directory '*' # The checkout belongs to the runner's user.

      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Restore the conda toolchain
        id: toolchain
        uses: actions/cache/restore@v4
        with:
          path: |
            /var/cache/ci/gpubench/bin
            /var/cache/ci/gpubench/env
          key: toolchain-${{ hashFiles('environment.yml') }}

      - name: Install the conda toolchain
        if: steps.toolchain.outputs.cache-hit != 'true'
        run: bash -euo pipefail -c 'source scripts/toolchain.sh; install_environment'

      - name: Save the conda toolchain
        if: steps.toolchain.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with:
          path: |
            /var/cache/ci/gpubench/bin
            /var/cache/ci/gpubench/env
          key: ${{ steps.toolchain.outputs.cache-primary-key }}

      - name: Restore compiled objects and the linters' results
        id: objects
        uses: actions/cache/restore@v4
        with:
          path: |
            /var/cache/ci/gpubench/ccache
            /var/cache/ci/gpubench/lint-tools
            /var/cache/ci/gpubench/tidy
          key: objects-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: objects-

      - run: .ci/run

      - name: Make the packages
        if: github.ref_type == 'tag'
        run: GPUBENCH_TOOLCHAIN=conda scripts/package dist

      - if: github.ref_type == 'tag'
        uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist/
          if-no-files-found: error

      - name: Save compiled objects and the linters' results
        if: ${{ !cancelled() && steps.objects.outcome == 'success' }}
        uses: actions/cache/save@v4
        with:
          path: |
            /var/cache/ci/gpubench/ccache
            /var/cache/ci/gpubench/lint-tools
            /var/cache/ci/gpubench/tidy
          key: ${{ steps.objects.outputs.cache-primary-key }}

  # A job of its own, so that nothing which is built or downloaded runs with the right to write.
  release:
    if: github.ref_type == 'tag'
    needs: check
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages

      - name: Attach the packages to the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
          gh release upload "$GITHUB_REF_NAME" gpubench-* --clobber
