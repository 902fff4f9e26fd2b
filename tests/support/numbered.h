// Data whose every value follows from its row's number, which is its first sparse id.
#pragma once

#include "data/dataset/dataset.h"

// The first half of the rows has the label 0, and the second 1. Each row has `bags` bags.
Dataset *numbered_open(int64_t rows, int bags);

// Checks that a row is whole, and returns its number. `rows` is the size of its data set.
int64_t numbered_check(const Rows *from, int64_t row, int64_t rows, int bags);
