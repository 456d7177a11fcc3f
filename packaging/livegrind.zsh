#compdef livegrind
# Commands, options and views come from --help, and function names from `livegrind names`.

local program=${(Q)words[1]} command=top option=${words[CURRENT-1]} expl i
local -a candidates sources
[[ $CURRENT -gt 2 && $words[2] != -* ]] && command=$words[2]

i=${words[(i)--]}
if ((i < CURRENT)); then
    shift $i words
    ((CURRENT -= i))
    _normal
    return
fi
[[ $PREFIX == --*=* ]] && option=${PREFIX%%=*} && compset -P 1 '*='

case $option in
-f | --function | -x | --exclude | --frame | --blocks | --paths | --values)
    for ((i = 2; i <= $#words; i++)); do
        ((i == CURRENT)) && continue
        case $words[i-1]:$words[i] in
        -p:* | --pid:*) [[ $command == report ]] || sources+=(-p ${words[i]%%,*}) ;;
        -b:* | --binary:*) sources+=(${(Q)words[i]}) ;;
        --:*) sources+=($(whence -p -- ${(Q)words[i]})) && break ;;
        -o:* | --output:*) ;;
        *.lgdb) sources+=(${(Q)words[i]}) ;;
        esac
    done
    [[ $PREFIX == *:* && ${PREFIX#*:} != :* ]] && compset -P 1 '*:'
    candidates=(${(f)"$($program names --prefix "${(Q)PREFIX}" $sources 2>/dev/null)"})
    _wanted functions expl function compadd -a candidates
    ;;
-p | --pid) _pids ;;
--view)
    candidates=(${(f)"$($program report --help | sed -n '/^Views:/,/^$/s/^  \([^ ]*\)  */\1:/p')"})
    _describe view candidates
    ;;
*)
    if [[ $PREFIX == -* ]]; then
        candidates=(${(f)"$(ARGP_HELP_FMT=rmargin=2000 $program $command --help 2>/dev/null |
            sed -nE 's/^  (-., |    )(--[a-z-]+)[^ ]* +/\2:/p')"})
        _describe option candidates
    elif ((CURRENT == 2)); then
        candidates=(${(f)"$($program --help | sed -n '/^Commands:/,/^$/s/^  \([^ ]*\)  */\1:/p')"})
        _describe command candidates
    else
        _files
    fi
    ;;
esac
