// Writes a data file in one pass and bounded memory. It appears whole, at writer_finish, or not
// at all. Writers of different files may run on different threads.
#pragma once

#include "data/spec/spec.h"
#include "data/write/sink.h"

typedef struct Writer Writer;

Writer *writer_open(const char *path, const Schema *schema);

// Appends to the file. The number of rows that it is told to expect sets the size of its chunks.
RowSink writer_sink(Writer *writer);

// Leaves the id formats out of the file, for ids that were never text.
void writer_omit_id_rules(Writer *writer);

// Stores the text that the files of a data set have kept of their ids, if there is any.
void writer_copy_id_texts(Writer *writer, const Dataset *dataset);

// After the last rows of a conversion: renumbers their labels if the report says so, and records
// its classes, the text of its ids, its notes, and what the file was made from, unless `origin` is
// NULL.
void writer_stamp(Writer *writer, const ImportReport *report, const char *origin);

void writer_finish(Writer *writer);
