// What the parts of an export's writer share.
#pragma once

#include "app/export/difference.h"
#include "app/export/spellings.h"
#include "runtime/base/partial.h"

// The tables may be far larger than memory, so the examples are scored by a model that holds all
// dense weights and only the rows that they read.
typedef struct Export {
    const ModelSource *source;
    Model *model;
    ImportSpec rules;     // by which it reads cells
    TableSample *samples; // [tables]
    // Only for a delta:
    const ModelSource *base;
    TableDifference *differences; // [tables]
    IdTexts *texts;               // of items: those that the base lacks
} Export;

// Writes the tensors of an export or a delta, and fills the model's tables and the samples.
void export_write_weights(Export *export, const Partial *output);

// model.json, but for the examples and what only this program reads; and the same of delta.json.
Json *export_describe(const Export *export);
Json *export_describe_delta(const Export *export);
Json *export_describe_features(const Export *export);
Json *export_describe_tables(const Export *export);

// A list of made-up rows, each with its cells, their values and the model's outputs: for HSTU, the
// vector that it ranks items by.
Json *export_examples(const Export *export);

// An id as text, since many JSON readers round numbers above 2^53.
Json *export_id(uint64_t id);
