# shellcheck shell=bash
_crestic() {
    local name program=${COMP_WORDS[0]/#\~/$HOME} IFS=$' \t\n'
    COMPREPLY=()
    while IFS= read -r name; do
        [[ ${COMP_WORDS[COMP_CWORD]} == [\"\']* ]] || printf -v name %q "$name"
        COMPREPLY+=("$name")
    done < <("$program" completion bash --names-for "${COMP_WORDS[*]:0:COMP_CWORD} ${COMP_WORDS[COMP_CWORD]}" 2>/dev/null)
    ((${#COMPREPLY[@]})) || _crestic_options "$@"
}
