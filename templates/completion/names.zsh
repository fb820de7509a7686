_crestic() {
    local -a names expl
    names=(${(f)"$(${~words[1]} completion zsh --names-for "${(j: :)words[1,CURRENT-1]} " 2>/dev/null)"})
    (($#names)) && _wanted pipelines expl pipeline compadd -a names || _crestic_options "$@"
}
