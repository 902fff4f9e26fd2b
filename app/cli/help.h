// The text of --help.
#pragma once

#include "app/cli/command.h"

// Adds what follows the command's name on its usage line.
void help_add_usage(Text *text, const Command *command);

// Prints the help of a command, whose full name is `path`, such as "dlrm bench step".
void help_print(const Command *command, const char *path);
