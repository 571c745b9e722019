#compdef gpubench
# Completion of gpubench for zsh. The program itself says what may come next.
_gpubench() {
  local answer files=0 result=1
  local -a keys others
  for answer in ${(f)"$(print -rn -- "${words[1,CURRENT-1]} $PREFIX" | ${~words[1]} complete 2>/dev/null)"}; do
    case ${answer%%$'\t'*} in
      :files) files=1 ;;
      *=) keys+=("${${answer//:/\\:}/$'\t'/:}") ;;
      *) others+=("${${answer//:/\\:}/$'\t'/:}") ;;
    esac
  done
  _describe key keys -S '' && result=0
  _describe argument others && result=0
  if ((files)); then
    compset -P 1 '*='
    _files && result=0
  fi
  return result
}

# This file may be autoloaded from fpath, or sourced.
if [[ $funcstack[1] == _gpubench ]]; then
  _gpubench "$@"
else
  compdef _gpubench gpubench
fi
