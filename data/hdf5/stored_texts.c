#include "data/hdf5/stored_texts.h"

typedef struct FileTexts {
    StoredTexts base;
    Array ids, text;
} FileTexts;

static void *read_whole(const Array *array) {
    void *values = memory_alloc((size_t)array->rows, array_row_bytes(array));
    if (array->rows > 0) {
        array_read(array, 0, array->rows, values);
    }
    return values;
}

static void add_to(const StoredTexts *stored, IdTexts *texts) {
    const FileTexts *own = (const FileTexts *)stored;
    AUTO_FREE uint64_t *ids = read_whole(&own->ids);
    AUTO_FREE char *text = read_whole(&own->text);
    if (!id_texts_add_arrays(texts, ids, own->ids.rows,
                             (Cell){.at = text, .length = (size_t)own->text.rows})) {
        fail(EXIT_INPUT, "%s must hold a text for each of the %lld ids, each ended by a zero",
             own->text.name, (long long)own->ids.rows);
    }
}

const StoredTexts *stored_texts_open(const Hdf5File *file) {
    if (!hdf5_has(file, "/id_texts") || !hdf5_is_group(file, "/id_texts")) {
        return NULL;
    }
    FileTexts *stored = NEW(FileTexts, 1);
    *stored = (FileTexts){.base.add_to = add_to,
                          .ids = hdf5_array(file, STORED_TEXT_IDS),
                          .text = hdf5_array(file, STORED_TEXT)};
    if (stored->ids.type != TYPE_U64 || stored->text.type != TYPE_U8 || stored->ids.width != 1 ||
        stored->text.width != 1) {
        fail(EXIT_INPUT, "%s: /%s must be a vector of uint64, and /%s one of uint8", file->name,
             STORED_TEXT_IDS, STORED_TEXT);
    }
    return &stored->base;
}
