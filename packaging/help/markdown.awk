# docs/commands.md, which is also the source of snigate(1).

function sentence(text) {
    return toupper(substr(text, 1, 1)) substr(text, 2) "."
}

# In --help, a remark follows its example after a gap.
function with_comments(text,    lines, count, i, out) {
    count = split(text, lines, "\n")
    for (i = 1; i < count; i++) {
        if (match(lines[i], /   +/))
            lines[i] = substr(lines[i], 1, RSTART + RLENGTH - 1) "# " substr(lines[i], RSTART + RLENGTH)
        out = out lines[i] "\n"
    }
    return out
}

END {
    print "# Commands\n"
    print "<!-- Made from `snigate --help` by `make docs`. Edit the command in src/cli, not this page. -->\n"
    print "`snigate COMMAND --help` prints a command's part of this page, and `snigate --version` the version."
    print "Exit status: 0 for success, 1 for a refusal or failure, 2 for bad usage or configuration."
    for (c = 1; c <= commands; c++) {
        printf "\n## %s\n\n`%s`\n\n%s\n", name[c], usage[c], sentence(summary[c])
        for (r = 1; r <= rows[c]; r++) {
            if (r == 1)
                print ""
            else if (heading[c, r] != heading[c, r - 1])
                printf "\n%s%s:\n\n", toupper(substr(heading[c, r], 1, 1)), substr(heading[c, r], 2)
            printf "- `%s`: %s\n", term[c, r], meaning[c, r]
        }
        printf "\n```sh\n%s```\n", with_comments(examples[c])
    }
}
