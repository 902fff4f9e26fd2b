// What a message advises when a label breaks its rule.
#pragma once

#include "data/rows/schema.h"

// The keys under which `label` would be read, and no class be lost. To be freed.
char *label_hint(LabelRule rule, double label);
