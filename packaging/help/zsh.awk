# Completion for zsh.

function quoted(text) {
    gsub(/'/, "'\\''", text)
    return "'" text "'"
}

function option(c, r,    text, action) {
    text = meaning[c, r]
    gsub(/[][]/, "\\\\&", text)
    action = takes_path(value[c, r]) ? "_files" : " "
    text = flag[c, r] "[" text "]" (value[c, r] == "" ? "" : ":value:" action)
    return quoted((meaning[c, r] ~ /may be repeated/ ? "*" : "") text)
}

END {
    print "#compdef snigate\n# Made from snigate's --help.\n"
    print "if ((CURRENT == 2)); then"
    print "    local -a names=("
    for (c = 1; c <= commands; c++)
        print "        " quoted(name[c] ":" summary[c])
    print "    )\n    _describe command names\n    return\nfi\n"
    print "shift words\n((CURRENT--))\ncase $words[1] in"
    for (c = 1; c <= commands; c++) {
        print name[c] ") _arguments -S '--help[show options and examples]' \\"
        for (r = 1; r <= rows[c]; r++)
            if (flag[c, r] != "")
                print "    " option(c, r) " \\"
        if (words[c] != "")
            print "    " quoted("1:word:(" words[c] ")") " \\"
        print "    " (usage[c] ~ / -- COMMAND/ ? "'*:::command:_normal'" : "'*:argument:()'") " ;;"
    }
    print "esac"
}
