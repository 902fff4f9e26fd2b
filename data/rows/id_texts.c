#include "data/rows/id_texts.h"

#include "runtime/base/random.h"

#include <stdio.h>

ShortString id_plain_text(IdFormat format, uint64_t id) {
    ShortString plain;
    snprintf(plain.chars, sizeof plain.chars, format == ID_HEX ? "%llx" : "%lld", (long long)id);
    return plain;
}

// The slot that has the id, or else the empty one that it would take.
static int64_t *slot_of(const IdTexts *texts, uint64_t id) {
    uint64_t mask = 2 * (uint64_t)texts->capacity - 1, at = hash_mix(id) & mask;
    while (texts->slots[at] && texts->ids[texts->slots[at] - 1] != id) {
        at = (at + 1) & mask;
    }
    return &texts->slots[at];
}

const char *id_texts_find(const IdTexts *texts, uint64_t id) {
    int64_t place = texts->count > 0 ? *slot_of(texts, id) : 0;
    return place ? texts->text.chars + texts->starts[place - 1] : NULL;
}

static void grow(IdTexts *texts) {
    size_t capacity = (size_t)MAX(2 * texts->capacity, 256);
    texts->ids = memory_resize(texts->ids, capacity, sizeof *texts->ids);
    texts->starts = memory_resize(texts->starts, capacity, sizeof *texts->starts);
    texts->slots = memory_resize(texts->slots, 2 * capacity, sizeof *texts->slots);
    texts->capacity = (int64_t)capacity;
    memset(texts->slots, 0, 2 * capacity * sizeof *texts->slots);
    for (int64_t i = 0; i < texts->count; i++) {
        *slot_of(texts, texts->ids[i]) = i + 1;
    }
}

IdTexts *id_texts_create(void) {
    IdTexts *texts = NEW(IdTexts, 1);
    grow(texts);
    text_add_bytes(&texts->text, "", 0);
    return texts;
}

static void add_new(IdTexts *texts, uint64_t id, const char *text) {
    if (texts->count == texts->capacity) {
        grow(texts);
    }
    texts->starts[texts->count] = texts->text.length;
    text_add_bytes(&texts->text, text, strlen(text) + 1);
    texts->ids[texts->count] = id;
    *slot_of(texts, id) = ++texts->count;
}

// Bytes with a zero among them are written as pandas writes them, which is read as the same id.
static char *printed_bytes(Cell bytes) {
    Text text = {0};
    text_add(&text, "b'");
    for (size_t i = 0; i < bytes.length; i++) {
        unsigned char byte = (unsigned char)bytes.at[i];
        bool plain = byte >= ' ' && byte <= '~' && byte != '\\' && byte != '\'';
        text_add(&text, plain ? "%c" : "\\x%02x", byte);
    }
    text_add(&text, "'");
    return text.chars;
}

void id_texts_note(IdTexts *texts, IdFormat format, uint64_t id, Cell cell) {
    if (id_texts_find(texts, id)) {
        return;
    }
    ShortString plain = id_plain_text(format, id);
    if (cell.length != strlen(plain.chars) || memcmp(cell.at, plain.chars, cell.length) != 0) {
        AUTO_FREE char *text =
            memchr(cell.at, 0, cell.length) ? printed_bytes(cell) : cell_copy(cell);
        add_new(texts, id, text);
    }
}

bool id_texts_add_arrays(IdTexts *texts, const uint64_t *ids, int64_t count, Cell text) {
    size_t at = 0;
    for (int64_t i = 0; i < count; i++) {
        if (at == text.length || !memchr(text.at + at, 0, text.length - at)) {
            return false;
        }
        if (!id_texts_find(texts, ids[i])) {
            add_new(texts, ids[i], text.at + at);
        }
        at += strlen(text.at + at) + 1;
    }
    return at == text.length;
}

void id_texts_add_all(IdTexts *texts, const IdTexts *more) {
    id_texts_add_arrays(texts, more->ids, more->count,
                        (Cell){.at = more->text.chars, .length = more->text.length});
}

void id_texts_reserve(IdTexts *texts, const IdTexts *more) {
    while (texts->count + more->count > texts->capacity) {
        grow(texts);
    }
    text_reserve(&texts->text, more->text.length);
}

void id_texts_clear(IdTexts *texts) {
    if (texts->count > 0) {
        memset(texts->slots, 0, 2 * (size_t)texts->capacity * sizeof *texts->slots);
    }
    texts->count = 0;
    texts->text.length = 0;
}

void id_texts_remove(IdTexts *texts, const uint64_t *ids, int64_t count) {
    int64_t all = texts->count;
    if (all == 0 || count == 0) {
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        int64_t place = *slot_of(texts, ids[i]);
        if (place) {
            texts->starts[place - 1] = SIZE_MAX;
        }
    }
    id_texts_clear(texts);
    for (int64_t i = 0; i < all; i++) {
        if (texts->starts[i] != SIZE_MAX) {
            const char *text = texts->text.chars + texts->starts[i];
            size_t bytes = strlen(text) + 1;
            memmove(texts->text.chars + texts->text.length, text, bytes);
            texts->starts[texts->count] = texts->text.length;
            texts->text.length += bytes;
            texts->ids[texts->count] = texts->ids[i];
            *slot_of(texts, texts->ids[i]) = texts->count + 1;
            texts->count++;
        }
    }
}
