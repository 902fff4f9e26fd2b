// What a table's first lines say of its numbers and labels, once its columns have roles.
#pragma once

#include "data/text/labels.h"
#include "data/text/table.h"

// The decimal mark, or DECIMAL_DETECT if nothing shows it. Where numbers could have been written
// either way, that is bad input. Sets `thousands` in the uses whose ids are written in groups.
Decimal sniff_decimal(const TextTable *table, Roles *roles, const ImportSpec *spec);

bool sniff_log_transformed(const TextTable *table, const Roles *roles, Decimal decimal);
LabelFormat sniff_labels(const TextTable *table, const ColumnUse *use, const ImportSpec *spec);
