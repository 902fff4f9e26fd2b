// An export: a model's weights as safetensors, and what else it takes to serve them, as JSON.
// docs/serving.md gives the format.
#pragma once

#include "app/checkpoint/checkpoint.h"
#include "app/export/spellings.h"
#include "runtime/base/partial.h"

#define EXPORT_FORMAT "dlrm-export"
enum { EXPORT_VERSION = 2 };

// The tables may be far larger than memory, so the examples are scored by a model that holds all
// dense weights and only the rows that they read.
typedef struct Export {
    const Checkpoint *checkpoint;
    Model *model;
    ImportSpec rules;     // by which it reads cells
    TableSample *samples; // [tables]
} Export;

// Writes model.safetensors and model.json in the directory `path`, on one rank.
void export_write(const Checkpoint *checkpoint, const char *path);

// Writes the weights, and fills the model's tables and the samples.
void export_write_weights(Export *export, const Partial *output);

// model.json, but for the examples.
Json *export_describe(const Export *export);
Json *export_describe_features(const Export *export);
Json *export_describe_tables(const Export *export);

// A list of made-up rows, each with its cells, their values and the model's outputs: for HSTU, the
// vector that it ranks items by.
Json *export_examples(const Export *export);

// An id as text, since many JSON readers round numbers above 2^53.
Json *export_id(uint64_t id);
