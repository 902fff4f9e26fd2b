// Parsing of one command's part of the command line.
#pragma once

#include "app/cli/command.h"

// `words` follow the command's full name, `path`. Bad usage ends the job.
Arguments arguments_parse(const Command *command, const char *path, int count, char **words);
