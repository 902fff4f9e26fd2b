// Writes a data file in one pass and bounded memory. It appears whole, at writer_finish, or not
// at all. Writers of different files may run on different threads.
#pragma once

#include "data/write/sink.h"

typedef struct Writer Writer;

Writer *writer_open(const char *path, const Schema *schema);

// Appends to the file. The number of rows that it is told to expect sets the size of its chunks.
RowSink writer_sink(Writer *writer);

// Records what the file was made from, unless `origin` is NULL, and the conversion's warnings.
void writer_stamp(Writer *writer, const char *origin, const Names *notes);

// Leaves the id formats out of the file, for ids that were never text.
void writer_omit_id_rules(Writer *writer);

// Records the names of the classes in place of the schema's.
void writer_name_classes(Writer *writer, const Names *classes);

// Gives the rows so far the label new_labels[label]: a parser can sort its classes only at the end.
void writer_relabel(Writer *writer, const float *new_labels);

void writer_finish(Writer *writer);
