#include "policy/hostfile.h"

static bool is_within_line(uint8_t byte)
{
    return byte != '\n' && byte != '\r';
}

bool hostfile_next_line(struct reader *rest, struct host_line *line)
{
    if (reader_done(rest))
        return false;
    /* On any line, since people join files with cat. */
    reader_accept(rest, UTF8_BOM);

    struct reader text = reader_while(rest, is_within_line), rule = text;
    reader_accept(rest, "\r");
    reader_accept(rest, "\n");
    line->comment = reader_until(&text, '#', &rule) ? reader_trimmed(text) : reader_of_text("");
    line->rule = reader_trimmed(rule);
    line->number++;
    return true;
}

bool text_is_utf16(struct reader text)
{
    return reader_accept(&text, "\xff\xfe") || reader_accept(&text, "\xfe\xff");
}

static bool is_separator(uint8_t byte)
{
    return byte == ',' || byte == ' ' || byte == '\t' || !is_within_line(byte);
}

static bool is_within_word(uint8_t byte)
{
    return !is_separator(byte);
}

bool text_next_word(struct reader *rest, struct reader *word)
{
    reader_while(rest, is_separator);
    *word = reader_while(rest, is_within_word);
    return !reader_done(word);
}
