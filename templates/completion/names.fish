
function __fish_crestic_pipelines
    set -l words (commandline -opc)
    set -l program (string replace -r '^~' -- $HOME $words[1])
    $program completion fish --names-for (string join ' ' -- (string escape -- $words))' ' 2>/dev/null
end
complete -c crestic -n '__fish_crestic_pipelines | string length -q' -f -a '(__fish_crestic_pipelines)' -d pipeline
