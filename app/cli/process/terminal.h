// The program's messages, on standard error, and whether a terminal shows what it prints.
#pragma once

#include "runtime/base/fail.h"

// From now on the log is printed, as it is on rank 0. Progress lines come several times a second on
// a terminal, and a few times a minute in a file.
void terminal_show_log(void);

// Prints the job's last message on the calling rank, whichever it is.
void terminal_show_failure(const Failure *failure);

// Whether standard output ends on a terminal, through a launcher too.
bool terminal_shows_output(void);
