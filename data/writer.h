// Writes a data file in one pass and bounded memory. It appears whole, at writer_finish, or not
// at all. Writers of different files may run on different threads.
#pragma once

#include "data/rows.h"

typedef struct Writer Writer;

Writer *writer_open(const char *path, const Schema *schema);
void writer_append(Writer *writer, const Rows *rows);

// `classes` replaces the schema's class names, which a parser knows only at the end; or is NULL.
void writer_finish(Writer *writer, const Names *classes);
