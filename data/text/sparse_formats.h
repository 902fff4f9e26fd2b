// libsvm and libffm, whose lines would pass for rows with blanks between their cells.
#pragma once

#include <stddef.h>

// Fails with the format's name if these are its lines. The text ends in a newline.
void sparse_formats_refuse(const char *text, size_t length, const char *name);
