#pragma once

#include "app/cli/command.h"

extern const Command command_train, command_eval, command_predict, command_convert,
    command_generate, command_inspect, command_plan, command_report, command_export, command_bench,
    command_doctor;
