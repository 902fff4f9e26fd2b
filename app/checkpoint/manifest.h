// A checkpoint's manifest.yaml: everything about a model except its weights.
#pragma once

#include "app/model/model.h"

enum { CHECKPOINT_VERSION = 1 };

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
    FileRecord *files;   // [file_count]
    int file_count;
    Node *root;
    const Node *progress; // the trainer's own section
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

// Whether the text is as manifest_format left it.
bool manifest_is_intact(const char *text, size_t length);

// Checks everything except the checksum. `name` is for messages.
Manifest *manifest_parse(const char *text, size_t length, const char *name);
void manifest_free(Manifest *manifest);
