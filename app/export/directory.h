// The directory of an export or a delta, in which nothing of another program's is replaced, and
// nothing of an earlier model stays beside the new one.
#pragma once

#include "app/export/export.h"
#include "runtime/base/files.h"
#include "runtime/base/lock.h"
#include "runtime/base/partial.h"

typedef struct ExportDirectory {
    const char *path;
    bool is_delta;
    Claim *claim;
    Partial weights; // for the caller to fill
    char *description;
} ExportDirectory;

ExportDirectory export_directory_begin(const ExportRequest *request);
// If it fails, the earlier files stay.
void export_directory_commit(ExportDirectory *directory, const char *description);

// Brings back the export that a killed job was in the midst of replacing, if there is one.
void export_directory_restore(const char *path);
