// A table of text, for the terminal or a page.
#pragma once

#include "runtime/base/names.h"

typedef struct TableRow {
    Names cells;
    int group;   // whose colour it has, or -1
    bool member; // it stands below its group's row
} TableRow;

// The first row is the header, and the first column names the rows. {0} is an empty table.
typedef struct ReportTable {
    TableRow *rows;
    int count;
    bool numbers; // cells are aligned to the right
} ReportTable;

typedef struct ReportTables {
    ReportTable *items;
    int count;
} ReportTables;

void table_add_row(ReportTable *table, int group, bool member);

// Adds a cell to the last row.
__attribute__((format(printf, 2, 3))) void table_add_cell(ReportTable *table, const char *format,
                                                          ...);

// Removes the columns that are empty below the header.
void table_drop_empty_columns(ReportTable *table);

// Exchanges rows and columns if the table is wider than `width` characters and that narrows it.
void table_fit(ReportTable *table, int width);

// Deals the columns to tables of at most `width` characters, each with the first column. They stand
// in one paragraph.
void table_add_text(const ReportTable *table, int width, Text *text);

// The same for a window of 1,280 pixels, in which long names and titles are wrapped.
void table_add_html(const ReportTable *table, Text *html);
