// Reads a run's metrics.jsonl, which may be growing.
#pragma once

#include "app/config/document.h"

// Gets a line's object, which has a "step".
typedef void (*HistoryVisitor)(void *context, const YamlNode *line);

// Visits the whole lines in order. Damaged ones are left out, with a warning.
void history_read(const char *directory, HistoryVisitor visit, void *context);

// Visits one line, or returns false if it is damaged.
bool history_visit_line(const char *text, size_t length, HistoryVisitor visit, void *context);

// A number of a JSON object. It is NaN if the object is NULL or has no such number.
double history_number(const YamlNode *object, const char *key);
