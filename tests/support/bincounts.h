#pragma once

// Checks a back end's histogram op against a plain loop, over seeded random shapes.
void bincounts_check(const char *backend);
