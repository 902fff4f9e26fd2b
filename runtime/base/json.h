// JSON values, through json-c. NULL is null. A map or a list belongs to the current scope until it
// becomes part of another or is freed. The readers take NULL and values of any kind.
#pragma once

#include "runtime/base/names.h"

typedef struct json_object Json;

Json *json_flag(bool value);
Json *json_integer(int64_t value);
Json *json_number(double value); // the fewest digits that round-trip; null if not finite
// A number as printf gives it, or null if that is not a finite one.
__attribute__((format(printf, 1, 2))) Json *json_printed(const char *format, ...);
Json *json_text(const char *text); // bytes that are not UTF-8 are taken as Latin-1
Json *json_hash(uint64_t hash);    // as text, in 16 hex digits
Json *json_names(const Names *names);
Json *json_list(void);
Json *json_map(void);
void json_free(Json *json);

typedef struct JsonMember {
    const char *key;
    Json *value;
} JsonMember;

// These return their first argument. JSON_SET(map, {"key", value}, ...) sets several members.
Json *json_push(Json *list, Json *value);
Json *json_set(Json *map, const char *key, Json *value);
Json *json_set_all(Json *map, const JsonMember *members); // ended by {0}
Json *json_merge(Json *map, Json *other, int depth);      // less what is nested deeper than `depth`
#define JSON_SET(map, ...) json_set_all(map, (JsonMember[]){__VA_ARGS__, {0}})
#define JSON_MAP(...) JSON_SET(json_map(), __VA_ARGS__)

Json *json_get(const Json *map, const char *key);
void json_remove(Json *map, const char *key);
bool json_is_map(const Json *json);
Names json_keys(const Json *map);
int json_count(const Json *list);
Json *json_at(const Json *list, int index);
double json_as_number(const Json *json); // NaN unless it is a finite number
const char *json_as_text(Json *json);    // of a text or a number, or NULL
double json_get_number(const Json *map, const char *key);

Json *json_parse(const char *text, size_t length); // NULL if it is not valid
Json *json_load(const char *path);                 // which is then bad input

// These last until the value changes. The last has a line for each value down to `depth`.
const char *json_compact(Json *json);
const char *json_line(Json *json);
const char *json_lines(Json *json, int depth);

void json_print(Json *json); // on a line of standard output, and frees it
