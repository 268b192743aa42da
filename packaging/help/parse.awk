# Reads each command's --help, one after another. For command c, from 1 to `commands`, it gives:
#   name[c], usage[c], summary[c], examples[c]
#   for row r, from 1 to rows[c]: heading[c, r], term[c, r] and meaning[c, r]; and, for an option, flag[c, r] and value[c, r]
#   words[c]: the fixed words that may follow the command, such as an action or an agent

function add_row(line,    parts, count) {
    r = ++rows[c]
    heading[c, r] = section
    # The term is one word and its placeholders, which are in capitals. A single space may follow it.
    match(line, /^[^ ]+( \[?[A-Z][A-Z:_]+(\.\.\.)?\]?)*/)
    term[c, r] = substr(line, 1, RLENGTH)
    meaning[c, r] = substr(line, RLENGTH + 1)
    sub(/^ +/, "", meaning[c, r])
    count = split(term[c, r], parts, " ")
    if (parts[1] ~ /^--/) {
        flag[c, r] = parts[1]
        value[c, r] = count > 1 ? parts[2] : ""
    } else if (section == "options") {
        words[c] = words[c] (words[c] == "" ? "" : " ") parts[1]
    }
}

function takes_path(placeholder) {
    return placeholder == "FILE" || placeholder == "PATH"
}

/^usage: / {
    c = ++commands
    name[c] = $3
    usage[c] = substr($0, 8)
    section = ""
    if ($4 ~ /^[a-z]+\|/) {
        words[c] = $4
        gsub(/\|/, " ", words[c])
    }
    next
}
/^$/ { next }
section == "" && summary[c] == "" { summary[c] = $0; next }
/^[^ ].*:$/ { section = substr($0, 1, length($0) - 1); next }
section == "examples" { examples[c] = examples[c] substr($0, 3) "\n"; next }
/^   / { sub(/^ +/, ""); meaning[c, r] = meaning[c, r] " " $0; next }
{ add_row(substr($0, 3)) }
