# shellcheck shell=bash
# The words come from the program's own help, so they are those of the installed version.
_mrapp() {
  local word=${COMP_WORDS[COMP_CWORD]} words='' command=("$1" "${COMP_WORDS[1]}")
  local has_verbs=''
  [[ ${COMP_WORDS[1]} != fs && ${COMP_WORDS[1]} != table ]] || has_verbs=1
  if [[ $COMP_CWORD == 1 || ${COMP_WORDS[1]} == help ]]; then
    words="fs help resume status table $("$1" --help | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p')"
  elif [[ $COMP_CWORD == 2 && $has_verbs && $word != -* ]]; then
    words=$("${command[@]}" --help | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p')
  elif [[ $word == -* ]]; then
    [[ ! $has_verbs || $COMP_CWORD == 2 ]] || command+=("${COMP_WORDS[2]}")
    words=$("${command[@]}" --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]*' | sort -u)
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _mrapp mrapp
