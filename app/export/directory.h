// The directory of an export, in which nothing of another program's is replaced, and nothing of an
// earlier model stays beside the new one.
#pragma once

#include "runtime/base/lock.h"
#include "runtime/base/partial.h"
#include "runtime/base/text.h"

typedef struct ExportDirectory {
    const char *path;
    Claim *claim;
    Partial weights; // for the caller to fill
    char *description;
} ExportDirectory;

ExportDirectory export_directory_begin(const char *path);
void export_directory_commit(ExportDirectory *directory, const char *description);
