// Tells an input's format from its content.
#pragma once

#include "data/spec/spec.h"

// A missing file is bad input. Whatever cannot be read twice, such as a pipe, is text.
Format format_detect(const char *path);

// Whether the path is standard input, a pipe or a device.
bool format_is_stream(const char *path);
