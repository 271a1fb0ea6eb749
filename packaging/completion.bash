#!/usr/bin/env bash
# Completion for tilewood. The words come from the program's own help, so they are always those of the installed version.

_tilewood() {
    local word=$2 previous=$3 words=
    if ((COMP_CWORD == 1)); then
        words=$("$1" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')
    elif [[ $previous == --set ]]; then
        # shellcheck disable=SC2016 # the backquotes are Markdown
        words=$("$1" keys | sed -n '/^## Operations/q; s/^| `\([a-z_.]*\)`.*/\1=/p')
        compopt -o nospace 2>/dev/null
    elif [[ $word == -* ]]; then
        words=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oE -- '^ +(-., )?--[a-z-]+' | grep -oE -- '--[a-z-]+')
    elif [[ $previous == init ]]; then
        words=$("$1" init - 2>&1 | sed 's/.*there are: //; s/,//g')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _tilewood tilewood
