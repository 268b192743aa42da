/* The shell parser alone, which is much faster than hook_line. */
#include "hook/shell.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct string_list variables = {(char *[]){(char *)"HOME=/home/a"}, 1};
    struct shell_line line = shell_parse(reader_of(data, size), &variables);
    size_t subshells = 0;

    for (size_t i = 0; i < line.count; i++) {
        const struct shell_command *command = line.commands[i];

        subshells += command->step == SHELL_ENTER;
        if ((command->step == SHELL_LEAVE && subshells-- == 0) ||
            (command->offset != SHELL_NO_OFFSET && command->offset >= size))
            abort();
    }
    if (subshells != 0)
        abort();
    shell_line_free(&line);
    return 0;
}
