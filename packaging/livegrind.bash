# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# Commands, options and views come from --help, and function names from `livegrind names`.

# Prints the first word of each line under the heading $1 in the help of the command $2.
_livegrind_list_section() {
    "${words[0]}" "${@:2}" --help | sed -n "/^$1:/,/^\$/s/^  \([^ ]*\) .*/\1/p"
}

# Completes with the lines of standard input that start with the current word. They are never evaluated.
_livegrind_add_matches() {
    local line
    while IFS= read -r line; do
        [[ $line == "$cur"* ]] && COMPREPLY+=("$line")
    done
}

_livegrind_complete_functions() {
    local i sources=() name
    for ((i = 1; i < ${#words[@]}; i++)); do
        ((i == cword)) && continue
        case ${words[i - 1]}:${words[i]} in
        -p:* | --pid:*) [[ $command == report ]] || sources+=(-p "${words[i]%%,*}") ;;
        -b:* | --binary:*) sources+=("${words[i]}") ;;
        --:*) sources+=("$(type -P -- "${words[i]}")") && break ;;
        -o:* | --output:*) ;;
        *.lgdb) sources+=("${words[i]}") ;;
        esac
    done
    local typed=${cur#[\'\"]} object=
    typed=${typed//\\/}
    [[ $typed =~ ^([^:]+:)([^:].*)?$ ]] && object=${BASH_REMATCH[1]}
    # Readline replaces only what follows the last colon, unless the word is in quotes.
    local unreplaced_prefix=
    [[ $cur == [!\'\"]*:* && $COMP_WORDBREAKS == *:* ]] && unreplaced_prefix=${typed%"${typed##*:}"}
    while IFS= read -r name; do
        name=$object$name
        name=${name#"$unreplaced_prefix"}
        [[ $cur == [\'\"]* ]] || printf -v name %q "$name"
        # Inside quotes, a name that could end them or be expanded is left out.
        [[ $cur == [\'\"]* && $name == *[\'\"\$\`\\!]* ]] || COMPREPLY+=("$name")
    done < <("${words[0]}" names --prefix "${typed#"$object"}" "${sources[@]}" 2>/dev/null)
}

_livegrind() {
    # shellcheck disable=SC2034 # split is for _init_completion
    local cur prev words cword split i command=top
    _init_completion -s -n : || return
    [[ $cword -gt 1 && ${words[1]} != -* ]] && command=${words[1]}
    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            _command_offset $((i + 1))
            return
        fi
    done
    case $prev in
    -f | --function | -x | --exclude | --frame | --blocks | --paths | --values) _livegrind_complete_functions ;;
    -p | --pid) _livegrind_add_matches < <(cd /proc && printf '%s\n' [0-9]*) ;;
    --view) _livegrind_add_matches < <(_livegrind_list_section Views report) ;;
    *)
        if [[ $cur == -* ]]; then
            _livegrind_add_matches < <("${words[0]}" "$command" --help 2>/dev/null |
                sed -nE 's/^  (-., |    )(--[a-z-]+).*/\2/p')
        elif ((cword == 1)); then
            _livegrind_add_matches < <(_livegrind_list_section Commands)
        else
            _filedir
        fi
        ;;
    esac
}

complete -F _livegrind livegrind
