# Completion of gpubench for fish. The program itself says what may come next.
function __gpubench_choices
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l word (commandline --current-token --cut-at-cursor)
    set -l program (string replace --regex '^~' $HOME -- $words[1])
    for answer in (printf %s "$words $word" | $program complete 2>/dev/null)
        if test $answer = :files
            # What fish offers for a command that it does not know.
            complete --do-complete "__gpubench_files $word"
        else
            printf '%s\n' $answer
        end
    end
end
complete --command gpubench --no-files --arguments '(__gpubench_choices)'
