// Messages on standard error. There are none until log_enable, which the program calls on rank 0.
#pragma once

#include "runtime/base/fail.h"

void log_enable(void);

__attribute__((format(printf, 1, 2))) void log_info(const char *format, ...);
__attribute__((format(printf, 1, 2))) void log_warning(const char *format, ...);

// Whether a progress line is due: several times a second on a terminal, a few a minute in a log.
bool log_progress_due(void);

// Shows progress. On a terminal each line replaces the last; in a log it is a plain line.
__attribute__((format(printf, 1, 2))) void log_progress(const char *format, ...);

// Prints the job's last message on the calling rank, whichever it is.
void log_failure(const Failure *failure);

// Clears the progress line, before results go to standard output.
void log_progress_end(void);
