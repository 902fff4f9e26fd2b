// Tells a header from a title above it and from the rows below.
#pragma once

#include "data/text/sample.h"

// Returns the header's record, or else the first of the data. A header loses its comment's mark.
int header_detect(TextSample *sample, const ImportSpec *spec, const Names *wanted,
                  bool *has_header);
