#include "cli/questions.h"

#include "state/grant.h"
#include "state/logline.h"

#include <stdlib.h>
#include <string.h>

static const struct answer {
    char key;
    const char *word;
    bool allows, lasts;
    enum layer layer;
} answers[] = {
    {'o', "once", .allows = true},
    {'s', "session", true, true, LAYER_SESSION},
    {'a', "always", true, true, LAYER_PROJECT},
    {'n', "no", .allows = false},
};

static void add_question(struct questions *questions, json_t *id, const struct logline *line)
{
    struct question question = {0};
    uint16_t port;

    if (!port_parse(&port, line->fields[LOG_PORT]) ||
        !target_parse_host(&question.target, line->fields[LOG_HOST], port))
        return;
    question.id = json_incref(id);
    logline_show(&question.origin, "from ", line->fields[LOG_CLIENT], "");
    logline_show(&question.origin, ", under ", line->fields[LOG_RULE], "");
    questions->items = must_resize(questions->items, questions->count + 1, sizeof *questions->items);
    questions->items[questions->count++] = question;
}

static void remove_question(struct questions *questions, size_t index)
{
    struct question *question = &questions->items[index];

    json_decref(question->id);
    buffer_free(&question->origin);
    memmove(question, question + 1, (--questions->count - index) * sizeof *question);
}

bool questions_update(struct questions *questions, struct reader text)
{
    struct logline line;
    bool asks = logline_parse(&line, text) && reader_equals(line.fields[LOG_EVENT], "ask");

    if (!asks && !reader_equals(line.fields[LOG_EVENT], "settled"))
        return false;

    json_t *event = json_loadb((const char *)text.data, text.length, 0, NULL), *id = json_object_get(event, "id");
    for (size_t i = questions->count; i-- > 0;)
        if (json_equal(questions->items[i].id, id))
            remove_question(questions, i);
    if (asks && id)
        add_question(questions, id, &line);
    json_decref(event);
    return true;
}

void questions_prompt(const struct questions *questions, struct buffer *out, const struct palette *palette)
{
    const struct question *first = &questions->items[0];
    size_t others = 0;

    for (size_t i = 1; i < questions->count; i++)
        others += !target_equal(&questions->items[i].target, &first->target);
    buffer_printf(out, "\n%s%sAllow %s?%s", palette->bold, palette->yellow, target_format(&first->target).text,
                  palette->reset);
    if (others > 0)
        buffer_printf(out, "  (%zu more waiting)", others);
    buffer_printf(out, "\n  %s%s%s\n", palette->dim, buffer_text(&first->origin), palette->reset);
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        buffer_printf(out, "  %s[%c]%s %s ", palette->bold, answers[i].key, palette->reset, answers[i].word);
}

static void remark(struct string_list *remarks, char *text)
{
    string_list_add(remarks, text);
    free(text);
}

/* The rule names the port: it is what the user agreed to, and it outranks an `ask` for the same name. */
static void make_lasting(const struct project *project, enum layer layer, const struct target *target,
                         struct string_list *remarks)
{
    struct target_text rule = target_format(target);
    struct grant_outcome outcome = {0};
    struct error error;

    if (layer == LAYER_PROJECT && project->root[0] == '\0')
        layer = LAYER_USER;
    if (grant_add(project, layer, &(struct grant){GRANT_ALLOW, rule.text}, 1, &outcome, &error) != EXIT_OK)
        remark(remarks, must_format("%s is allowed just this once: %s", rule.text, error.message));
    else if (outcome.obstacles.count > 0)
        remark(remarks, must_format("%s is allowed just this once: %s", rule.text, outcome.obstacles.items[0]));
    else if (layer == LAYER_SESSION)
        remark(remarks, must_format("%s is allowed until the gate stops", rule.text));
    else
        remark(remarks, must_format("%s is allowed in %s", rule.text, outcome.path));
    grant_outcome_free(&outcome);
}

static void add_request(struct buffer *requests, json_t *id, bool allow)
{
    json_t *request = json_pack("{sssOsb}", "command", "answer", "id", id, "allow", allow);
    char *text = json_dumps(request, JSON_COMPACT);

    must_have_succeeded(text != NULL);
    buffer_printf(requests, "%s\n", text);
    free(text);
    json_decref(request);
}

void questions_answer(struct questions *questions, char key, const struct project *project, struct buffer *requests,
                      struct string_list *remarks)
{
    const struct answer *answer = answers;

    while (answer < &answers[COUNT_OF(answers)] && answer->key != key)
        answer++;
    if (questions->count == 0 || answer == &answers[COUNT_OF(answers)])
        return;

    struct target target = questions->items[0].target;
    if (answer->lasts)
        make_lasting(project, answer->layer, &target, remarks);
    for (size_t i = questions->count; i-- > 0;) {
        if (target_equal(&questions->items[i].target, &target)) {
            add_request(requests, questions->items[i].id, answer->allows);
            remove_question(questions, i);
        }
    }
}

void questions_free(struct questions *questions)
{
    while (questions->count > 0)
        remove_question(questions, questions->count - 1);
    free(questions->items);
}
