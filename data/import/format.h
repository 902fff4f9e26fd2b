// Tells an input's format from its content.
#pragma once

#include "data/spec/spec.h"

// A missing file is bad input. A pipe, which cannot be read twice, is text.
Format format_detect(const char *path);

// Whether the path is standard input, a pipe, a device or a frame.
bool format_is_stream(const char *path);
bool format_is_frame(const char *path);
