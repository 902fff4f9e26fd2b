// Evenly spaced runs of a data set's rows, which stand for all of them, also in sorted data.
#pragma once

#include "data/dataset/dataset.h"

enum { SAMPLE_PARTS = 256 };

// Replaces `rows` by one part of a sample of up to `count` rows. Smaller data is covered whole.
void sample_read_part(Dataset *data, int64_t count, int part, Rows *rows);

// All its parts. The sample is smaller where rows are wide. The current scope owns it.
Rows sample_take(Dataset *data, int64_t count);

// The rows that `bytes` hold, or `count` if that is less; but one for each part.
int64_t sample_size(const Dataset *data, int64_t count, double bytes);
