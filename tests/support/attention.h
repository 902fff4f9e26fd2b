// Holds a back end's attention to its formulas in float64, in random shapes.
#pragma once

void attention_check(const char *backend);
