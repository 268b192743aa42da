# Completion for bash. It needs nothing from the bash-completion package, and nothing later than bash 3.2.

END {
    for (c = 1; c <= commands; c++)
        names = names name[c] " "
    print "# bash completion for snigate, made from its --help.\n"
    print "_snigate() {"
    print "    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]} offered='' valued=''"
    print "    COMPREPLY=()"
    print "    # What follows -- is another program's, and gets the shell's own completion."
    print "    [[ \" ${COMP_WORDS[*]:0:COMP_CWORD} \" == *' -- '* ]] && return"
    print "    case $COMP_CWORD:${COMP_WORDS[1]} in"
    printf "    1:* | 2:help) offered='%s--help --version' ;;\n", names
    for (c = 1; c <= commands; c++) {
        flags = valued = ""
        for (r = 1; r <= rows[c]; r++) {
            if (flag[c, r] != "")
                flags = flags flag[c, r] " "
            if (value[c, r] != "")
                valued = valued flag[c, r] " "
        }
        printf "    *:%s) offered='%s--help' valued='%s'", name[c], flags, valued
        if (words[c] != "")
            printf "; ((COMP_CWORD > 2)) || offered+=' %s'", words[c]
        print " ;;"
    }
    print "    esac"
    print "    [[ \" $valued\" == *\" $previous \"* ]] && return"
    print "    # shellcheck disable=SC2207 # the words hold no space"
    print "    COMPREPLY=($(compgen -W \"$offered\" -- \"$word\"))"
    print "}\n"
    print "complete -o default -F _snigate snigate"
}
