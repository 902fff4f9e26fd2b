#pragma once

#include "app/cli/command.h"

extern const Command command_train, command_eval, command_compare, command_predict, command_convert,
    command_generate, command_inspect, command_plan, command_report, command_export, command_bench,
    command_doctor;

// The program itself: its own options, and the commands above as its subcommands.
extern const Command command_program;
