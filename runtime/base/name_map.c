#include "runtime/base/name_map.h"

#include "runtime/base/memory.h"

#include <search.h>
#include <string.h>

// The name's characters follow it in one allocation.
typedef struct NameEntry {
    const char *name;
    int number;
} NameEntry;

static int compare_entries(const void *a, const void *b) {
    return strcmp(((const NameEntry *)a)->name, ((const NameEntry *)b)->name);
}

static void free_entry(void *entry) {
    memory_free(entry);
}

static void destroy_tree(void *tree, UNUSED void *unused) {
    tdestroy(*(void **)tree, free_entry);
    memory_free(tree);
}

int name_map_find(const NameMap *map, const char *name) {
    NameEntry **found = tfind(&(NameEntry){.name = name}, map->tree, compare_entries);
    return found ? (*found)->number : -1;
}

int name_map_enter(NameMap *map, const char *name, int number) {
    int known = name_map_find(map, name);
    if (known >= 0) {
        return known;
    }
    if (!map->tree) {
        map->tree = NEW(void *, 1);
        scope_hold(scope_current(), destroy_tree, map->tree, NULL);
    }
    size_t bytes = strlen(name) + 1;
    NameEntry *entry = memory_alloc(1, sizeof *entry + bytes);
    *entry = (NameEntry){.name = memcpy(entry + 1, name, bytes), .number = number};
    if (!tsearch(entry, map->tree, compare_entries)) {
        fail(EXIT_ERROR, "out of memory for a list of names");
    }
    return number;
}

void name_map_free(NameMap *map) {
    scope_release(destroy_tree, map->tree);
    *map = (NameMap){0};
}
