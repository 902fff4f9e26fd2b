#include "app/cli/report/table.h"

#include "app/cli/report/markup.h"
#include "runtime/base/numeric.h"

enum { GAP = 2, INDENT = 2 };

// In characters, as style.c lays a table out.
enum { PAGE_WIDTH = 144, LEAST_NAME = 28, MOST_NAME = 48, LEAST_CELL = 6, MOST_CELL = 30 };
enum { WRAPPED_TITLE = 14 };

void table_add_row(ReportTable *table, int group, bool member) {
    *APPEND(table->rows, table->count) = (TableRow){.group = group, .member = member};
}

void table_add_cell(ReportTable *table, const char *format, ...) {
    FORMAT_INTO(cell, format);
    Text plain = {0};
    markup_add_plain(&plain, cell);
    names_add(&table->rows[table->count - 1].cells, plain.length ? plain.chars : "");
}

static int column_count(const ReportTable *table) {
    return table->rows[0].cells.count;
}

void table_drop_empty_columns(ReportTable *table) {
    for (int column = column_count(table) - 1; column > 0; column--) {
        bool empty = true;
        for (int row = 1; row < table->count; row++) {
            empty &= !*table->rows[row].cells.items[column];
        }
        for (int row = 0; empty && row < table->count; row++) {
            Names *cells = &table->rows[row].cells;
            memmove(cells->items + column, cells->items + column + 1,
                    (size_t)(--cells->count - column) * sizeof *cells->items);
        }
    }
}

static const char *shown(const TableRow *row, int column) {
    return *row->cells.items[column] ? row->cells.items[column] : "-";
}

static int cell_width(const TableRow *row, int column) {
    int width = column == 0 && row->member ? INDENT : 0;
    for (const char *c = shown(row, column); *c; c++) {
        width += (*c & 0xc0) != 0x80;
    }
    return width;
}

static int column_width(const ReportTable *table, int column) {
    int width = 0;
    for (int row = 0; row < table->count; row++) {
        width = MAX(width, cell_width(&table->rows[row], column));
    }
    return width;
}

static int table_width(const ReportTable *table) {
    int total = 0;
    for (int column = 0; column < column_count(table); column++) {
        total += column_width(table, column) + GAP;
    }
    return total;
}

void table_fit(ReportTable *table, int width) {
    ReportTable turned = {0};
    for (int column = 0; column < column_count(table); column++) {
        table_add_row(&turned, -1, false);
        for (int row = 0; row < table->count; row++) {
            table_add_cell(&turned, "%s", table->rows[row].cells.items[column]);
        }
    }
    if (turned.count && table_width(table) > MAX(width, table_width(&turned))) {
        *table = turned;
    }
}

// The columns from `first` up to `end`, behind the one that names the rows.
typedef struct Band {
    int first, end;
} Band;

static Band band_after(Band band, const int *widths, int columns, int width) {
    band.first = band.end;
    for (int used = widths[0]; band.end < columns; band.end++) {
        used += GAP + widths[band.end];
        if (used > width && band.end > band.first) {
            break;
        }
    }
    return band;
}

static int next_column(Band band, int column) {
    return column == 0 ? band.first : column + 1;
}

static void add_text_row(const TableRow *row, Band band, const int *widths, bool numbers,
                         Text *text) {
    int owed = row->member ? INDENT : 0;
    for (int column = 0; column < band.end; column = next_column(band, column)) {
        int spare = widths[column] - cell_width(row, column);
        bool right = numbers && column > 0;
        text_add(text, "%*s%s", owed + (right ? spare : 0), "", shown(row, column));
        owed = GAP + (right ? 0 : spare);
    }
    text_add(text, "\n");
}

void table_add_text(const ReportTable *table, int width, Text *text) {
    int columns = column_count(table), *widths = NEW(int, columns);
    for (int column = 0; column < columns; column++) {
        widths[column] = column_width(table, column);
    }
    Band band = {.end = 1};
    do {
        band = band_after(band, widths, columns, width);
        for (int row = 0; row < table->count; row++) {
            add_text_row(&table->rows[row], band, widths, table->numbers, text);
        }
    } while (band.end < columns);
}

// Numbers are never wrapped, so their names and titles give way. Bold letters are wider.
static int wrapped_width(const ReportTable *table, int column) {
    int bold = column_width(table, column) * 8 / 7;
    if (column == 0) {
        return table->numbers ? LEAST_NAME : MAX(MIN(bold, MOST_NAME), LEAST_NAME);
    }
    if (!table->numbers) {
        return MAX(MIN(bold, MOST_CELL), LEAST_CELL);
    }
    int width = MAX(MIN(cell_width(table->rows, column), WRAPPED_TITLE), LEAST_CELL);
    for (int row = 1; row < table->count; row++) {
        width = MAX(width, cell_width(&table->rows[row], column));
    }
    return width;
}

static void add_html_band(const ReportTable *table, Band band, Text *html) {
    text_add(html, "<div class=\"scroll\" tabindex=\"0\"><table class=\"%s\">\n",
             table->numbers ? "numbers" : "words");
    for (const TableRow *row = table->rows; row < table->rows + table->count; row++) {
        text_add(html, "<tr");
        if (row->group >= 0) {
            markup_add_group(html, row->group, row->member ? "member" : "key");
        }
        text_add(html, ">");
        for (int column = 0; column < band.end; column = next_column(band, column)) {
            markup_add_element(html, row == table->rows || column == 0 ? "th" : "td",
                               shown(row, column));
        }
        text_add(html, "</tr>\n");
    }
    text_add(html, "</table></div>\n");
}

void table_add_html(const ReportTable *table, Text *html) {
    int columns = column_count(table), *widths = NEW(int, columns);
    for (int column = 0; column < columns; column++) {
        widths[column] = wrapped_width(table, column);
    }
    Band band = {.end = 1};
    do {
        band = band_after(band, widths, columns, PAGE_WIDTH);
        add_html_band(table, band, html);
    } while (band.end < columns);
}
