// The man page and bash completion, from the tables of commands and of keys.
#pragma once

#include "app/cli/command.h"

void manual_print(const Command *program);
void completion_print(const Command *program);
