#!/usr/bin/env bash
# What gpubench offers at the cursor, through the scripts that it prints. zsh and fish are tried where installed.
set -euo pipefail
export PATH=$GPUBENCH_TEST_BIN:$PATH
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
touch "quick notes.yaml" model.gguf

# shellcheck source=configs/completion/bash.sh
source <(gpubench completion bash)

in_bash() {
  COMP_LINE=$1 COMP_POINT=${#1}
  _gpubench gpubench "${1##*[ =:]}"
  printf '%s\n' "${COMPREPLY[@]}"
}

in_fish() {
  # shellcheck disable=SC2016 # fish expands it.
  HOME=$folder fish --no-config -c 'gpubench completion fish | source; complete --do-complete $argv[1]' "$1" | cut -f1
}

# zsh completes only in a terminal. This prints the line as Tab leaves it.
in_zsh() {
  zsh -f -s "$1" <<'SCRIPT'
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell 'autoload compinit; compinit -u -D; source <(gpubench completion zsh); print ready$((1 + 1))'
zpty -r shell text '*ready2*'
zpty -w shell "$1"$'\t\C-aprint -r -- done$((1 + 1)) \C-e end$((1 + 1))'
zpty -r shell text '*done2*end2*'
print -r -- ${${text##*done2 }%% end2*}
SCRIPT
}

expect() {
  local offered
  offered=$("in_$1" "gpubench $2" | LC_ALL=C sort | paste -sd,)
  [[ $offered == "$3" ]] || { echo "$1 offers '$offered' for 'gpubench $2', not '$3'"; exit 1; }
}

expect bash 'comp' compare,completion
expect bash 'work' ''
expect bash '--v' --version
expect bash 'completion ' bash,fish,zsh
expect bash 'run qui' 'quick,quick notes.yaml'
expect bash 'run --dr' --dry-run
expect bash 'run --format m' markdown
expect bash 'run --format=m' markdown
expect bash 'run -o mod' model.gguf
expect bash 'run --label mod' ''
expect bash 'run -d cuda:' 0
expect bash 'run -d vulkan:' 0
expect bash 'run --label "my box" --dry-run gemm dt' dtype=
expect bash 'run gemm dtype=fp16 dt' ''
expect bash 'run gemm dtype=b' bf16
expect bash 'run gemm dtype=fp16,b' fp16,bf16
expect bash 'run train graph=' false,true
expect bash 'run llm model=mod' model.gguf
expect bash 'run gemm no_such_key=' ''
expect bash 'list ban' bandwidth
expect bash 'cards tesla-k' tesla-k80
expect bash 'report mod' model.gguf

if command -v fish >/dev/null; then
  expect fish 'comp' compare,completion
  expect fish 'run gemm dtype=b' dtype=bf16
  expect fish 'run -o mod' model.gguf
  expect fish 'run llm model=mod' model=model.gguf
fi
if command -v zsh >/dev/null; then
  expect zsh 'doc' 'gpubench doctor'
  expect zsh 'run gemm dtype=b' 'gpubench run gemm dtype=bf16'
  expect zsh 'run -d cud' 'gpubench run -d cuda:0'
  expect zsh 'run llm model=mod' 'gpubench run llm model=model.gguf'
fi
