#include "runtime/base/json.h"

#include "runtime/base/files.h"
#include "runtime/base/log.h"
#include "runtime/base/units.h"

#include <json-c/json.h>
#include <math.h>
#include <string.h>

enum {
    MOST_BYTES = 1 << 30,
    PLAIN = JSON_C_TO_STRING_NOSLASHESCAPE,
    SPACED = PLAIN | JSON_C_TO_STRING_SPACED
};

static void release(void *json, UNUSED void *unused) {
    json_object_put(json);
}

static Json *held(Json *json) {
    if (json) {
        scope_hold(scope_current(), release, json, NULL);
    }
    return json;
}

void json_free(Json *json) {
    scope_release(release, json);
}

Json *json_flag(bool value) {
    return json_object_new_boolean(value);
}

Json *json_integer(int64_t value) {
    return json_object_new_int64(value);
}

Json *json_number(double value) {
    return json_printed("%s", text_shortest(value).chars);
}

Json *json_printed(const char *format, ...) {
    FORMAT_INTO(digits, format);
    char *end;
    double value = strtod(digits, &end);
    return end > digits && isfinite(value) ? json_object_new_double_s(value, digits) : NULL;
}

Json *json_text(const char *text) {
    AUTO_FREE char *valid = text_as_utf8(text);
    return json_object_new_string(valid);
}

Json *json_hash(uint64_t hash) {
    char digits[17];
    snprintf(digits, sizeof digits, "%016llx", (unsigned long long)hash);
    return json_text(digits);
}

Json *json_names(const Names *names) {
    Json *list = json_list();
    for (int i = 0; i < names->count; i++) {
        json_push(list, json_text(names->items[i]));
    }
    return list;
}

Json *json_list(void) {
    return held(json_object_new_array());
}

Json *json_map(void) {
    return held(json_object_new_object());
}

Json *json_push(Json *list, Json *value) {
    REQUIRE(list && json_object_array_add(list, value) == 0);
    scope_forget(release, value);
    return list;
}

Json *json_set(Json *map, const char *key, Json *value) {
    AUTO_FREE char *valid = text_as_utf8(key);
    REQUIRE(map && json_object_object_add(map, valid, value) == 0);
    scope_forget(release, value);
    return map;
}

Json *json_set_all(Json *map, const JsonMember *members) {
    for (; members->key; members++) {
        json_set(map, members->key, members->value);
    }
    return map;
}

bool json_is_map(const Json *json) {
    return json_object_is_type(json, json_type_object);
}

Json *json_merge(Json *map, Json *other, int depth) { // NOLINT(misc-no-recursion)
    AUTO(names_free) Names keys = json_keys(other);
    for (int i = 0; i < keys.count; i++) {
        Json *value = json_get(other, keys.items[i]);
        if (json_is_map(value) && depth > 0) {
            json_set(map, keys.items[i], json_merge(json_map(), value, depth - 1));
        } else if (depth > 0 ||
                   !(json_is_map(value) || json_object_is_type(value, json_type_array))) {
            json_set(map, keys.items[i], json_object_get(value));
        }
    }
    return map;
}

Json *json_get(const Json *map, const char *key) {
    return json_object_object_get(map, key);
}

void json_remove(Json *map, const char *key) {
    json_object_object_del(map, key);
}

Names json_keys(const Json *map) {
    Names keys = {0};
    for (const struct lh_entry *entry = json_is_map(map) ? json_object_get_object(map)->head : NULL;
         entry; entry = entry->next) {
        names_add(&keys, lh_entry_k(entry));
    }
    return keys;
}

int json_count(const Json *list) {
    return json_object_is_type(list, json_type_array) ? (int)json_object_array_length(list) : 0;
}

Json *json_at(const Json *list, int index) {
    return index < json_count(list) ? json_object_array_get_idx(list, (size_t)index) : NULL;
}

double json_as_number(const Json *json) {
    bool numeric =
        json_object_is_type(json, json_type_int) || json_object_is_type(json, json_type_double);
    return numeric && isfinite(json_object_get_double(json)) ? json_object_get_double(json) : NAN;
}

const char *json_as_text(Json *json) {
    return json_object_is_type(json, json_type_string) || !isnan(json_as_number(json))
               ? json_object_get_string(json)
               : NULL;
}

double json_get_number(const Json *map, const char *key) {
    return json_as_number(json_get(map, key));
}

// Sets *end to where the parser stopped.
static Json *parse(const char *text, size_t length, size_t *end) {
    json_tokener *parser = json_tokener_new();
    REQUIRE(parser);
    json_tokener_set_flags(parser, JSON_TOKENER_STRICT);
    size_t mark = text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    Json *json = length > MOST_BYTES
                     ? NULL
                     : json_tokener_parse_ex(parser, text + mark, (int)(length - mark));
    *end = json_tokener_get_parse_end(parser);
    json_tokener_free(parser);
    return held(json);
}

Json *json_parse(const char *text, size_t length) {
    return parse(text, length, &(size_t){0});
}

Json *json_load(const char *path) {
    size_t length, end;
    AUTO_FREE char *text = file_read(path, MOST_BYTES, &length);
    Json *json = parse(text, length, &end);
    int line = 1;
    for (size_t i = 0; i < end && i < length; i++) {
        line += text[i] == '\n';
    }
    if (!json) {
        fail(EXIT_INPUT, "%s:%d: not valid JSON", path, line);
    }
    return json;
}

const char *json_compact(Json *json) {
    return json_object_to_json_string_ext(json, PLAIN);
}

const char *json_line(Json *json) {
    return json_object_to_json_string_ext(json, SPACED);
}

const char *json_lines(Json *json, int depth) { // NOLINT(misc-no-recursion)
    AUTO(names_free) Names keys = json_keys(json);
    for (int i = 0; depth > 0 && i < keys.count + json_count(json); i++) {
        json_lines(keys.count ? json_get(json, keys.items[i]) : json_at(json, i), depth - 1);
    }
    if (depth == 0 && keys.count + json_count(json) > 0) {
        json_object_set_serializer(json, json_object_userdata_to_json_string,
                                   strdup(json_line(json)), json_object_free_userdata);
    }
    return json_object_to_json_string_ext(json, SPACED | JSON_C_TO_STRING_PRETTY);
}

void json_print(Json *json) {
    log_progress_end();
    puts(json_line(json));
    fflush(stdout);
    json_free(json);
}
