#include "runtime/base/names.h"

#include "runtime/base/numeric.h"

#include <ctype.h>

void names_add(Names *names, const char *name) {
    char *copy = text_copy(name);
    *APPEND(names->items, names->count) = copy;
}

size_t names_text_bytes(const Names *names) {
    size_t bytes = 0;
    for (int i = 0; i < names->count; i++) {
        bytes += strlen(names->items[i]);
    }
    return bytes;
}

size_t names_memory_bytes(const Names *names) {
    size_t bytes = 0;
    for (int i = 0; i < names->count; i++) {
        bytes += memory_taken(names->items[i]) + sizeof(char *);
    }
    return bytes;
}

int names_find(const Names *names, const char *name) {
    for (int i = 0; i < names->count; i++) {
        if (strcmp(names->items[i], name) == 0) {
            return i;
        }
    }
    return -1;
}

void names_remove(Names *names, const char *name) {
    int at = names_find(names, name);
    if (at >= 0) {
        memory_free(names->items[at]);
        names->count--;
        memmove(names->items + at, names->items + at + 1,
                (size_t)(names->count - at) * sizeof(char *));
    }
}

bool names_equal(const Names *a, const Names *b) {
    bool equal = a->count == b->count;
    for (int i = 0; equal && i < a->count; i++) {
        equal = strcmp(a->items[i], b->items[i]) == 0;
    }
    return equal;
}

char *names_join(const Names *names, const char *separator) {
    Text text = {0};
    text_add_bytes(&text, "", 0);
    for (int i = 0; i < names->count; i++) {
        text_add(&text, "%s%s", i ? separator : "", names->items[i]);
    }
    return text.chars;
}

void names_add_all(Names *names, const Names *more) {
    for (int i = 0; more && i < more->count; i++) {
        names_add(names, more->items[i]);
    }
}

Names names_of(const char *const *list) {
    Names names = {0};
    for (; *list; list++) {
        names_add(&names, *list);
    }
    return names;
}

Names names_copy(const Names *names) {
    Names copy = {0};
    names_add_all(&copy, names);
    return copy;
}

void names_free(Names *names) {
    for (int i = 0; i < names->count; i++) {
        memory_free(names->items[i]);
    }
    memory_free(names->items);
    *names = (Names){0};
}

// Levenshtein's distance between the first characters of two names, whatever their case.
static int edit_distance(const char *a, const char *b) {
    enum { COMPARED = 96 };
    int row[COMPARED + 1], length = (int)strnlen(b, COMPARED);
    for (int j = 0; j <= length; j++) {
        row[j] = j;
    }
    for (int i = 0; i < COMPARED && a[i]; i++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            int replaced =
                diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

const char *names_nearest(const Names *candidates, const char *name) {
    const char *nearest = NULL;
    int least = 0;
    for (int i = 0; i < candidates->count; i++) {
        int distance = edit_distance(name, candidates->items[i]);
        if (!nearest || distance < least) {
            nearest = candidates->items[i];
            least = distance;
        }
    }
    return nearest;
}
