# Completion for weir. The commands and flags come from its --help, so they are always its own.

# Offers the lines of standard input that start with $cur. Unlike compgen -W, it expands nothing.
_weir_offer() {
    local line
    while IFS= read -r line; do
        [[ $line == "$cur"* ]] && COMPREPLY+=("$line")
    done
}

# Offers the engines, or the sources, of the cab that the command line names.
_weir_names() {
    local word
    for word in "${words[@]:2}"; do
        word=${word#--cab=}
        [[ $word == *.cab && -f $word && -r $word ]] &&
            _weir_offer < <(sed -n "s/^$1 '\([[:alnum:]_.-]*\)' {\$/\1/p" <"$word")
    done
}

# Offers values for the flag $1, by what help calls its value: $2.
_weir_value() {
    case $1=$2 in
    --engine=NAME | --source=NAME) _weir_names "${1#--}" ;;
    *FILE* | *DIR* | *PATH* | *PROGRAM* | *UNLOAD*)
        [[ $2 == *=* ]] && cur=${cur#*=}
        _filedir
        ;;
    *=[[:lower:]]*\|*) _weir_offer <<<"${2//|/$'\n'}" ;;
    esac
}

_weir() {
    local cur prev words cword split flags value
    _init_completion -s || return

    if ((cword == 1)) || [[ $cword == 2 && $prev == help ]]; then
        _weir_offer < <("$1" --help 2>/dev/null | sed -n 's/^  \([a-z][a-z-]*\) .*/\1/p')
        [[ $cword == 1 && $cur == -* ]] && _weir_offer <<<$'--help\n--version'
        return 0
    fi

    flags=$("$1" help "${words[1]}" 2>/dev/null | sed -n 's/^  \(--[^ ]*\).*/\1/p')
    while IFS= read -r value; do
        if [[ $value == "$prev="* ]]; then
            _weir_value "$prev" "${value#*=}"
            return 0
        fi
    done <<<"$flags"

    if [[ $cur == -* ]]; then
        _weir_offer < <(sed 's/=.*/=/' <<<"$flags"$'\n--help')
        [[ ${COMPREPLY-} == *= ]] && compopt -o nospace
    else
        _filedir
    fi
    return 0
}

complete -F _weir weir
