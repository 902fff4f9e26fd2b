#pragma once

// Checks a back end's epilogues and layers' gradients against integer arithmetic, over seeded
// random shapes.
void products_check(const char *backend);
