// Lists of names.
#pragma once

#include "runtime/base/text.h"

// A list of strings that it owns. {0} is an empty one.
typedef struct Names {
    char **items;
    int count;
} Names;

void names_add(Names *names, const char *name);
void names_add_all(Names *names, const Names *more);  // or NULL
Names names_of(const char *const *list);              // up to a NULL
int names_find(const Names *names, const char *name); // the index, or -1
void names_remove(Names *names, const char *name);    // if it is there
bool names_equal(const Names *a, const Names *b);
char *names_join(const Names *names, const char *separator); // to be freed
size_t names_text_bytes(const Names *names);                 // of the names alone
size_t names_memory_bytes(const Names *names); // with the pointers and the allocator's share
Names names_copy(const Names *names);
void names_free(Names *names);

// The candidate that is fewest edits away from `name`, or NULL if there are none.
const char *names_nearest(const Names *candidates, const char *name);
