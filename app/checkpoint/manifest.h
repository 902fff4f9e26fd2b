// A checkpoint's manifest.yaml: everything about a model except its weights.
#pragma once

#include "app/model/model.h"

enum { CHECKPOINT_VERSION = 1 };

char *manifest_path(const char *directory); // to be freed

typedef struct FileRecord {
    int64_t bytes;
    uint32_t crc; // CRC-32 of the whole file
} FileRecord;

// A checkpoint's array files. Their names follow from their numbers, never from a user's text.
enum { FILE_DENSE, FILE_OPTIMIZER, FILE_FIRST_EMBEDDING };

char *manifest_file_path(const char *directory, int file); // to be freed

typedef struct Manifest {
    int64_t step;
    uint64_t digest;
    Config *config;
    Schema schema;
    Transform transform;
    Names tables;
    int64_t *table_rows; // [tables.count]
    FileRecord *files;   // [file_count]; none if it stems from an export of release 0.1.0
    int file_count;
    YamlNode *root;
    const YamlNode *progress; // the trainer's own section
} Manifest;

// What a manifest records besides the model's own description.
typedef struct ManifestFacts {
    int64_t step;
    uint64_t digest;
    const int64_t *table_rows;
    const FileRecord *files;
    int file_count;
    const char *progress; // YAML lines, indented by two spaces
} ManifestFacts;

// The whole text. Its last line is the checksum of the others.
Text manifest_format(const Model *model, const ManifestFacts *facts);

// About the length of that text.
double manifest_bytes(const Schema *schema);

// Replaces what ManifestFacts calls `progress` in such a text.
void manifest_set_progress(Text *text, const char *progress);

// The text of a manifest, or {0} if the file is missing or not as it was written.
Text manifest_read(const char *path);

// Checks everything except the checksum. `name` is for messages.
Manifest *manifest_parse(const char *text, size_t length, const char *name);

// The manifest of a checkpoint that a running job may remove at any moment; NULL if anything is
// amiss.
Manifest *manifest_peek(const char *directory);
void manifest_free(Manifest *manifest);

// The model's columns, tables and network, whatever device and ranks it may run on.
Layout manifest_layout(const Manifest *manifest);

int64_t manifest_table_rows(const Manifest *manifest, const char *table); // 0 if it is not listed

// Whether a task of the model knows one of these labels as another class than 1 of two.
bool manifest_denies_positive(const Manifest *manifest, int task, const Names *positive);

// Whether the model contradicts its own data.positive, as one of version 0.1.0 that was trained on
// HDF5 may. If so, this warns.
bool manifest_ignores_positive(const Manifest *manifest);
