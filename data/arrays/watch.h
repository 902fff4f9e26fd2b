// Notices that an open file is being rewritten. A file that is renamed, removed or replaced by
// another stays as it was for those who have it open, and that is no change.
#pragma once

#include <stdbool.h>

typedef struct Watch Watch;

// It lasts as long as the current scope. Messages call the file `name`.
Watch *watch_open(int descriptor, const char *name);

// Fails if the content may have changed since watch_open. With `has_checksums` the caller
// checks each row, so a new date alone is no change. Any thread may call it.
void watch_check(Watch *watch, bool has_checksums);
