// A table in text, Parquet or HDF5 by column, as a stream of pieces that hold whole records.
#pragma once

#include "data/text/dialect.h"
#include "data/text/encoding.h"
#include "data/text/parquet.h"
#include "data/text/printer.h"
#include "data/text/stream.h"

typedef struct TextTable {
    char *name; // for messages
    ParquetHelper helper;
    ByteStream *stream; // NULL for HDF5
    Decoder decoder;
    Dialect dialect;
    char *kinds;        // of each column; NULL for text
    int64_t rows;       // 0 for text
    int64_t first_line; // of the data, from 1; the other formats count rows
    Text pending;       // read, and not yet handed out
} TextTable;

// Reads the first lines and detects the dialect. "-" is standard input. The current scope owns
// what the table holds, and must be freed while the table is still there.
void table_open(TextTable *table, const char *path, Format format, const ImportSpec *spec);

typedef struct TablePiece {
    Text text;    // ends in a newline, and is padded
    bool endless; // in place of text: the next record is longer than MOST_RECORD_BYTES
    double share; // of the file that has been read; 1 at its end, and 0 if that is unknown
} TablePiece;

// False at the end.
bool table_next(TextTable *table, TablePiece *piece);

// "FILE:LINE", or "FILE: row N" for the other formats. To be freed.
char *table_locate(const TextTable *table, int64_t line);

__attribute__((noreturn)) void table_refuse_endless(const TextTable *table, int64_t line);

// Whether a record is the header again, as in files that were joined.
bool table_is_header(const TextTable *table, const Record *record);
