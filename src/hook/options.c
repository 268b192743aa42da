/* The options of other programs, as getopt_long would read them. */
#include "base/path.h"
#include "hook/judge_command.h"

#include <string.h>

static bool is_among(struct reader name, struct reader names)
{
    for (struct reader field; reader_field(&names, ' ', &field);)
        if (field.length == name.length && name.length > 0 && memcmp(field.data, name.data, name.length) == 0)
            return true;
    return false;
}

bool name_is_among(const char *name, const char *names)
{
    return is_among(reader_of_text(name), reader_of_text(names));
}

const char *program_name(struct words words)
{
    return words.items->known ? path_last_name(words.items->text) : "";
}

struct option option_read(struct words words, const char *valued)
{
    struct reader text = reader_of_text(words.count ? words.items->text : ""), names = reader_of_text(valued), letters;
    struct option option = {.length = 1};
    bool attached = false, takes_value = false;

    if (!reader_field(&names, ' ', &letters))
        letters = names;
    if (reader_accept(&text, "--")) {
        attached = reader_until(&text, '=', &option.name);
        option.name = attached ? option.name : text;
        takes_value = is_among(option.name, names);
    } else if (reader_accept(&text, "-") && !reader_done(&text)) {
        struct reader start = text;

        for (uint8_t letter; !takes_value && reader_u8(&text, &letter);)
            takes_value = reader_contains(letters, (char)letter);
        option.letters = reader_consumed(start, text);
        attached = !reader_done(&text);
    } else {
        return (struct option){0};
    }
    if (attached) {
        option.value = *words.items;
        option.value.text = (char *)text.data;
    } else if (takes_value && words.count > 1) {
        option.value = words.items[option.length++];
    }
    return option;
}

bool option_has(const struct option *option, const char *names)
{
    struct reader rest = reader_of_text(names ? names : "");

    for (uint8_t letter; reader_u8(&rest, &letter) && letter != ' ';)
        if (reader_contains(option->letters, (char)letter))
            return true;
    return is_among(option->name, rest);
}
