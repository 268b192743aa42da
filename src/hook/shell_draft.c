/* Braces, tildes and wildcards: from the draft of a word to the words that a command gets. */
#include "hook/shell_parser.h"

#include <stdlib.h>
#include <string.h>

#define EXPANDED_BYTES_MAX (4 * SHELL_LINE_MAX)

void shell_words_add(struct shell_words *words, struct clash_word word)
{
    words->items = must_grow(words->items, words->count, sizeof *words->items);
    words->items[words->count++] = word;
}

void shell_words_free(struct shell_words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i].text);
    free(words->items);
}

void draft_add_literal(struct buffer *draft, struct reader text)
{
    for (uint8_t byte; reader_u8(&text, &byte);) {
        if (byte <= MARK_QUOTED || strchr("\\*?[]{},~", byte))
            buffer_add_byte(draft, '\\');
        buffer_add_byte(draft, byte);
    }
}

/* The next byte, plus ESCAPED if it must stay as it is; or -1 at the end. */
#define ESCAPED 0x100
static int next_symbol(struct reader *draft)
{
    uint8_t byte;

    if (!reader_u8(draft, &byte))
        return -1;
    return byte == '\\' && reader_u8(draft, &byte) ? byte + ESCAPED : byte;
}

struct clash_word draft_finish(struct reader draft)
{
    struct buffer text = {0};
    struct reader rest = draft;
    bool unknown = false, split = false, wild = false, bracket = false;

    for (int symbol; (symbol = next_symbol(&rest)) >= 0;) {
        unknown |= symbol == MARK_UNKNOWN;
        split |= symbol == MARK_SPLIT;
        wild |= symbol == '*' || symbol == '?' || (bracket && symbol == ']');
        bracket |= symbol == '[';
    }
    struct clash_word word = {
        .known = !unknown && !split && !wild, .several = split || wild, .glob = wild && !unknown && !split};

    for (int symbol; (symbol = next_symbol(&draft)) >= 0;) {
        if (symbol >= ESCAPED && !word.known)
            buffer_add_byte(&text, '\\');
        if (symbol != MARK_QUOTED)
            buffer_add_byte(&text, symbol <= MARK_SPLIT ? '*' : (uint8_t)symbol);
    }
    must_be_whole(&text);
    word.text = must_copy(buffer_reader(&text));
    word.splits = split;
    buffer_free(&text);
    return word;
}

static bool is_in_first_name(uint8_t byte)
{
    return byte != '/';
}

static void add_expanded(struct shell_parser *parser, struct reader draft, struct shell_words *words)
{
    struct buffer whole = {0};
    struct reader rest = draft, user = reader_while(&rest, is_in_first_name);

    if (reader_accept(&user, "~") && !reader_contains(user, MARK_QUOTED)) {
        const char *home = reader_done(&user) ? shell_variable(parser, reader_of_text("HOME")) : NULL;

        buffer_add_byte(&whole, home ? MARK_QUOTED : MARK_UNKNOWN);
        draft_add_literal(&whole, reader_of_text(home ? home : ""));
        draft = rest;
    }
    buffer_add_reader(&whole, draft);
    must_be_whole(&whole);
    if (whole.length > 0)
        shell_words_add(words, draft_finish(buffer_reader(&whole)));
    buffer_free(&whole);
}

struct braces {
    struct reader before, inside, after;
    bool has_comma;
};

static bool is_sequence(struct reader inside)
{
    return inside.length < 64 && memmem(inside.data, inside.length, "..", 2);
}

/* Finds the first pair of braces that expands. Each entry of `open` is the draft from one brace on. */
static bool find_braces(struct reader draft, struct braces *found)
{
    struct braces open[SHELL_DEPTH_MAX];
    struct reader rest = draft;
    size_t depth = 0;
    bool any = false;

    for (struct reader at = rest; !reader_done(&rest); at = rest) {
        int symbol = next_symbol(&rest);

        if (symbol == '{' && depth++ < SHELL_DEPTH_MAX)
            open[depth - 1] = (struct braces){.before = reader_consumed(draft, at), .inside = rest};
        if (symbol == ',' && depth > 0 && depth <= SHELL_DEPTH_MAX)
            open[depth - 1].has_comma = true;
        if (symbol != '}' || depth == 0 || --depth >= SHELL_DEPTH_MAX)
            continue;
        struct braces pair = open[depth];
        pair.inside = reader_consumed(pair.inside, at);
        pair.after = rest;
        if ((pair.has_comma || is_sequence(pair.inside)) && (!any || pair.before.length < found->before.length)) {
            *found = pair;
            any = true;
        }
    }
    return any;
}

/* Consumes the next choice and its comma, and says whether another follows. */
static bool next_choice(struct reader *inside, struct reader *choice)
{
    struct reader start = *inside;

    for (size_t depth = 0;;) {
        *choice = reader_consumed(start, *inside);
        int symbol = next_symbol(inside);

        if (symbol < 0 || (symbol == ',' && depth == 0))
            return symbol == ',';
        depth += (size_t)(symbol == '{') - (size_t)(symbol == '}' && depth > 0);
    }
}

static bool expand(struct shell_parser *parser, struct reader draft, struct shell_words *words, unsigned depth)
{
    static const uint8_t sequence = MARK_SPLIT;
    struct buffer copy = {0};
    struct braces braces;
    bool expanded = true;

    parser->result->expanded_bytes += draft.length;
    if (parser->result->expanded_bytes > EXPANDED_BYTES_MAX || depth > SHELL_DEPTH_MAX ||
        (depth > 0 && ++parser->result->words > SHELL_WORDS_MAX))
        return shell_fail(parser, "its braces make too many words");
    if (!find_braces(draft, &braces)) {
        add_expanded(parser, draft, words);
        return true;
    }
    for (bool more = true; more && expanded; buffer_clear(&copy)) {
        struct reader choice = reader_of(&sequence, 1);

        more = braces.has_comma && next_choice(&braces.inside, &choice);
        buffer_add_reader(&copy, braces.before);
        buffer_add_reader(&copy, choice);
        buffer_add_reader(&copy, braces.after);
        must_be_whole(&copy);
        expanded = expand(parser, buffer_reader(&copy), words, depth + 1);
    }
    buffer_free(&copy);
    return expanded;
}

bool draft_expand(struct shell_parser *parser, struct reader draft, struct shell_words *words)
{
    return expand(parser, draft, words, 0);
}
