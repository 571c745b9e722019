# shellcheck shell=bash
# Completion of gpubench for bash. The program itself says what may come next.
_gpubench() {
  local line=${COMP_LINE:0:COMP_POINT} program=${1/#\~/$HOME} choice
  # Bash replaces only what follows the last = or : of a word, which is $2.
  local word=${line##*[[:space:]]}
  local kept=${word%"$2"}
  COMPREPLY=()
  while IFS=$'\t' read -r choice _; do
    if [[ $choice == :files ]]; then
      compopt -o filenames 2>/dev/null
      mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$2")
    else
      [[ $choice != *= ]] || compopt -o nospace 2>/dev/null
      COMPREPLY+=("${choice#"$kept"}")
    fi
  done < <(printf %s "$line" | "$program" complete 2>/dev/null)
}
complete -F _gpubench gpubench
