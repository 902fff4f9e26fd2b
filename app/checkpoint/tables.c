#include "app/checkpoint/tables.h"

enum { VISIT_BYTES = 16 << 20 };

// A slash would nest groups, and "." names none, so those are written as in a URL.
char *table_array_name(const char *table, const char *leaf) {
    Text name = {0};
    for (const char *c = table; *c; c++) {
        bool special = *c == '/' || (*c == '.' && strspn(table, ".") == strlen(table)) ||
                       text_starts_with(c, "%2");
        text_add(&name, special ? "%%%02X" : "%c", *c);
    }
    text_add(&name, "%s/%s", *table ? "" : "%2", leaf);
    return name.chars;
}

void checkpoint_visit_table(const Checkpoint *checkpoint, const char *table, int width, Type type,
                            TableVisitor visit, void *context) {
    AUTO_SCOPE;
    char *ids_name = table_array_name(table, "ids"),
         *weights_name = table_array_name(table, "weights");
    int64_t limit = VISIT_BYTES / ((int64_t)width * 4 + 8);
    uint64_t *ids = NEW(uint64_t, limit);
    void *weights = memory_alloc((size_t)(limit * width), type_size(type));
    for (int i = 0; i < checkpoint->embedding_files.count; i++) {
        ArrayFile *file = array_file_open(checkpoint->embedding_files.items[i]);
        int64_t rows = array_file_has(file, ids_name) ? array_file_shape(file, ids_name).rows : 0;
        for (int64_t first = 0; first < rows; first += limit) {
            int64_t count = MIN(rows - first, limit);
            array_file_expect(file, ids_name, (ArrayShape){.rows = rows});
            array_file_expect(file, weights_name, (ArrayShape){.rows = rows, .columns = width});
            array_file_read(file, ids_name, TYPE_I64, first, count, ids);
            array_file_read(file, weights_name, type, first, count, weights);
            visit(context, ids, weights, count);
        }
        array_file_close(file);
    }
}

static bool read_vector(ArrayFile *file, const char *table, const char *leaf, int length, Type type,
                        void *values) {
    char *name = table_array_name(table, leaf);
    bool found = array_file_has(file, name);
    if (found) {
        array_file_expect(file, name, (ArrayShape){.rows = length});
        array_file_read(file, name, type, 0, length, values);
    }
    return found;
}

bool table_read_rare(ArrayFile *file, const char *table, int width, Type type, void *weights,
                     int state_width, float *state) {
    if (state) {
        read_vector(file, table, "rare_state", state_width, TYPE_F32, state);
    }
    return read_vector(file, table, "rare", width, type, weights);
}

bool checkpoint_read_rare(const Checkpoint *checkpoint, const char *table, int width, Type type,
                          void *weights) {
    bool found = false;
    for (int i = 0; !found && i < checkpoint->embedding_files.count; i++) {
        ArrayFile *file = array_file_open(checkpoint->embedding_files.items[i]);
        found = table_read_rare(file, table, width, type, weights, 0, NULL);
        array_file_close(file);
    }
    return found;
}
