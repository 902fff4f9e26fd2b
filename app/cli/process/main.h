// The process. This folder alone touches signals, limits, standard error and the process's end.
#pragma once

#include "app/cli/command.h"

// Joins the job, runs the command that `argv` names, and returns its status. What a command has
// allocated or opened is freed when it returns.
int main_run(const Command *program, int argc, char **argv);
