// Names, each with a number, for lists that are too long to search in turn.
#pragma once

// {0} is an empty one.
typedef struct NameMap {
    void **tree;
} NameMap;

// The number of `name`, which is copied and gets `number` if it is new.
int name_map_enter(NameMap *map, const char *name, int number);
int name_map_find(const NameMap *map, const char *name); // -1 if it is not there
void name_map_free(NameMap *map);
