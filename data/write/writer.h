// Writes a data file in one pass and bounded memory. It appears whole, at writer_finish, or not
// at all. Writers of different files may run on different threads.
#pragma once

#include "data/rows/rows.h"

typedef struct Writer Writer;

Writer *writer_open(const char *path, const Schema *schema);

// Before the first rows: about how many there will be, which sets the size of the file's chunks.
void writer_expect(Writer *writer, int64_t rows);

// Records what the file was made from, unless `origin` is NULL, and the conversion's warnings.
void writer_stamp(Writer *writer, const char *origin, const Names *notes);

// Leaves the id formats out of the file, for ids that were never text.
void writer_omit_id_rules(Writer *writer);

void writer_append(Writer *writer, const Rows *rows);

// Rows in the form that the file stores. {0} is empty.
typedef struct Packet {
    uint32_t *checksums, *narrow; // `narrow` holds the sparse ids, if `fits`
    bool fits;
} Packet;

// writer_append in two halves, of which the first may run on any thread and in any order.
void packet_fill(Packet *packet, const Rows *rows, const Schema *schema);
void writer_append_packet(Writer *writer, const Rows *rows, const Packet *packet);
void packet_free(Packet *packet);

// Gives the rows so far the label new_labels[label]: a parser can sort its classes only at the end.
void writer_relabel(Writer *writer, const float *new_labels);

// `classes` replaces the schema's class names, or is NULL.
void writer_finish(Writer *writer, const Names *classes);
