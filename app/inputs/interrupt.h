#pragma once

// From now on, Ctrl-C and SIGTERM remove partial outputs before they end the process. `kept` is a
// path that a failure removes but an interruption leaves, or NULL; it is copied.
void interrupt_cleans_up(const char *kept);
