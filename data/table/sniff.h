// What a table's first rows say of its numbers and labels, once its columns have roles.
#pragma once

#include "data/table/labels.h"
#include "data/table/table.h"

// The decimal mark, or DECIMAL_DETECT if nothing shows it. Where numbers could have been written
// either way, that is bad input. Sets `thousands` in the uses whose ids are written in groups.
Decimal sniff_decimal(const Table *table, Roles *roles, const ImportSpec *spec);

bool sniff_log_transformed(const Table *table, const Roles *roles, Decimal decimal);
LabelFormat sniff_labels(const Table *table, const ColumnUse *use, const ImportSpec *spec);
void sniff_label_values(const Table *table, const ColumnUse *use, LabelParser *labels); // for hints
