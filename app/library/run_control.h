// A run under the caller's control: its callback, the time limit and the stop file.
#pragma once

#include "app/run/train.h"

// Collective, within a call. As run_train, but a stop is a failure with EXIT_STOPPED.
void run_control_train(const Comm *comm, const Config *config);
