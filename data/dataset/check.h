// What a reader refuses in rows: labels, weights and times that break their rules.
#pragma once

#include "data/dataset/reader.h"

// The rows are those of the spec's data set from `first` on.
void check_rows(const ReaderSpec *spec, const Rows *rows, int64_t first);
