// Criteo's layout in a table whose columns do not have its names, and how its ids are written.
#pragma once

#include "data/table/table.h"

// These set the heading's usual names if they find it: by the sample, or where there is none, as
// the model has Criteo's columns and the table has numbered so many.
void criteo_layout_by_content(Table *table);
void criteo_layout_by_model(Heading *heading, const Schema *model);

typedef enum CriteoIds {
    CRITEO_IDS_USUAL,    // text is hex, and a typed number is itself
    CRITEO_IDS_DECIMAL,  // the text is of ids that somebody has numbered
    CRITEO_IDS_MISTYPED, // among columns of hex, some without letters were read as numbers
} CriteoIds;

CriteoIds criteo_ids_of(const Table *table, const Roles *roles, const ImportSpec *spec);
