#pragma once

#include "data/text/sample.h"

// The syntax that fits the text best, and in *sample the text as that splits it.
Syntax separator_detect(const char *text, size_t length, const Names *wanted,
                        const ImportSpec *spec, TextSample *sample);
