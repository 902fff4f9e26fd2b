// The HDF5 data file, as docs/data-formats.md describes it.
#pragma once

#include "data/hdf5/hdf5.h"
#include "data/rows/source.h"
#include "data/spec/spec.h"

// Version 2 adds the group /labels. A file without it is written as version 1.
enum { DATA_FILE_VERSION = 2 };

// Whether an open file has this layout, and not a dataset per column.
bool data_file_recognise(const Hdf5File *file);

// Messages call the file `name`. A dataset that `spec`, which may be NULL, names as a label, the
// weight or the group takes the place of the usual one.
Source *data_file_open(const char *path, const char *name, const ImportSpec *spec);

// What the conversion that wrote a file has recorded.
typedef struct Stamp {
    bool is_ours; // this program wrote the file
    char *origin; // or NULL
    Names notes;
    int64_t rows;
} Stamp;

// It is {0} if the file is missing, cut short or from another program.
Stamp data_file_stamp(const char *path);
void stamp_free(Stamp *stamp);

// Describes the columns that /checksum covers, so that it is ignored if a user adds or deletes one.
int64_t data_file_checksum_scope(const Schema *schema);

// The path of a member of /bags or /labels, whatever characters its name has. To be freed.
char *data_file_member(const char *group, const char *name);

// The name of a label's attribute: `attribute` for /label, and else "ATTRIBUTE:NAME". To be freed.
char *data_file_label_attribute(const char *attribute, const char *name);
