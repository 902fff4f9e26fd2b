#include "data/arrow/types.h"

#include "data/rows/times.h"
#include "runtime/base/json.h"

#include <stdlib.h>

enum { MOST_DEPTH = 8, MOST_SCALE = 76 };

static ArrowType unusable(const char *what) {
    return (ArrowType){.kind = ARROW_UNUSABLE, .what = what};
}

// Metadata is a count of pairs, and then each key and value behind its length.
static Cell metadata_value(const char *metadata, const char *key) {
    int32_t count = 0, length;
    if (metadata) {
        memcpy(&count, metadata, sizeof count);
        metadata += sizeof count;
    }
    bool found = false;
    for (int64_t i = 0; i < 2LL * count; i++) {
        memcpy(&length, metadata, sizeof length);
        Cell text = {.at = metadata + sizeof length, .length = (size_t)length};
        if (found) {
            return text;
        }
        found = i % 2 == 0 && cell_equals(text, key);
        metadata = text.at + length;
    }
    return cell_of("");
}

// A member of the JSON with which pandas describes a type of its own. To be freed.
static char *pandas_setting(const struct ArrowSchema *schema, const char *key) {
    Cell text = metadata_value(schema->metadata, "ARROW:extension:metadata");
    Json *json = json_parse(text.at, text.length);
    const char *value = json_as_text(json_get(json, key));
    char *copy = text_copy(value ? value : "");
    json_free(json);
    return copy;
}

static ArrowType time_type(ArrowKind kind, int size, char unit) {
    int64_t ticks = unit == 'm' ? 1000 : unit == 'u' ? 1000000 : unit == 'n' ? 1000000000 : 1;
    return (ArrowType){
        .kind = kind, .size = size, .ticks = ticks, .seconds = unit == 'D' ? DAY_SECONDS : 1};
}

static ArrowType period_type(const struct ArrowSchema *schema) {
    AUTO_FREE char *unit = pandas_setting(schema, "freq");
    if (TEXT_ANY(text_equals, unit, "Y-DEC", "A-DEC", "Q-DEC", "M", "W-SUN")) {
        return (ArrowType){.kind = ARROW_PERIOD, .size = 8, .marks = {unit[0]}};
    }
    int64_t seconds = text_equals(unit, "D")                  ? DAY_SECONDS
                      : TEXT_ANY(text_equals, unit, "h", "H") ? 3600
                      : TEXT_ANY(text_equals, unit, "min", "T")
                          ? 60
                          : TEXT_ANY(text_equals, unit, "s", "S");
    return seconds ? (ArrowType){.kind = ARROW_INSTANT, .size = 8, .ticks = 1, .seconds = seconds}
                   : unusable("periods of an unusual length; make them text with astype(str)");
}

// d:PRECISION,SCALE[,BITS]
static ArrowType decimal_type(const char *format) {
    char *end;
    const char *comma = strchr(format, ',');
    long scale = strtol(comma ? comma + 1 : "", &end, 10),
         bits = *end == ',' ? strtol(end + 1, NULL, 10) : 128;
    return labs(scale) > MOST_SCALE || (bits != 32 && bits != 64 && bits != 128 && bits != 256)
               ? unusable("decimals of an unknown kind")
               : (ArrowType){.kind = ARROW_DECIMAL, .size = (int)bits / 8, .scale = (int)scale};
}

static ArrowType flat_type(const char *format) {
    static const char integers[] = "cCsSiIlL", floats[] = "efg";
    char first = format[0], second = (char)(first ? format[1] : 0);
    const char *integer = first && !second ? strchr(integers, first) : NULL;
    const char *real = first && !second ? strchr(floats, first) : NULL;
    if (integer) {
        return (ArrowType){.kind = ARROW_INTEGER,
                           .size = 1 << (integer - integers) / 2,
                           .is_unsigned = (integer - integers) % 2};
    }
    if (real) {
        return (ArrowType){.kind = ARROW_FLOAT, .size = 2 << (real - floats)};
    }
    if (TEXT_ANY(text_equals, format, "n", "b")) {
        return (ArrowType){.kind = first == 'n' ? ARROW_NULL : ARROW_BOOL};
    }
    if (TEXT_ANY(text_equals, format, "u", "U", "vu", "z", "Z", "vz")) {
        return (ArrowType){.kind = strpbrk(format, "uU") ? ARROW_TEXT : ARROW_BYTES,
                           .layout = first == 'v' ? LAYOUT_VIEWS : LAYOUT_OFFSETS,
                           .size = first == 'U' || first == 'Z' ? 8 : 4};
    }
    if (text_starts_with(format, "w:")) {
        return (ArrowType){.kind = ARROW_BYTES, .size = (int)strtol(format + 2, NULL, 10)};
    }
    if (text_starts_with(format, "d:")) {
        return decimal_type(format);
    }
    if (text_equals(format, "_pli128")) { // Polars's Int128
        return (ArrowType){.kind = ARROW_DECIMAL, .size = 16};
    }
    if (text_equals(format, "tin")) {
        return (ArrowType){.kind = ARROW_CALENDAR_SPAN, .size = 16};
    }
    if (first == 't' && second && strchr("dstD", second) && format[2]) {
        bool narrow = format[2] == 'D' || (second == 't' && strchr("sm", format[2]));
        return time_type(strchr("ds", second) ? ARROW_INSTANT : ARROW_SPAN, narrow ? 4 : 8,
                         format[2]);
    }
    return unusable(first == '+' ? "nested values, which cannot be used"
                                 : "a type that cannot be used; make it text or numbers");
}

static ArrowType type_within(const struct ArrowSchema *schema, int depth);

// NOLINTBEGIN(misc-no-recursion): `depth` bounds it
static ArrowType with_values(ArrowType type, const struct ArrowSchema *values, int depth) {
    ArrowType inner = type_within(values, depth + 1);
    ArrowKind kind = arrow_plain_type(&inner)->kind;
    bool only_encodes = type.kind == ARROW_DICTIONARY || type.kind == ARROW_RUNS;
    if (kind == ARROW_UNUSABLE || (!only_encodes && kind == ARROW_LIST)) {
        return kind == ARROW_LIST ? unusable("nested values, which cannot be used") : inner;
    }
    type.values = memory_copy(&inner, sizeof inner);
    return type;
}

static ArrowType range_type(const struct ArrowSchema *schema, int depth) {
    AUTO_FREE char *closed = pandas_setting(schema, "closed");
    ArrowType type = {.kind = ARROW_RANGE,
                      .marks = {TEXT_ANY(text_equals, closed, "left", "both") ? '[' : '(',
                                TEXT_ANY(text_equals, closed, "right", "both") ? ']' : ')'}};
    type = with_values(type, schema->children[0], depth);
    bool numbers = type.values &&
                   (type.values->kind == ARROW_INTEGER || type.values->kind == ARROW_FLOAT) &&
                   text_equals(schema->children[0]->format, schema->children[1]->format);
    return numbers ? type : unusable("intervals of times; make them text with astype(str)");
}

static ArrowType type_within(const struct ArrowSchema *schema, int depth) {
    const char *format = schema->format;
    Cell extension = metadata_value(schema->metadata, "ARROW:extension:name");
    if (depth == MOST_DEPTH) {
        return unusable("nested values, which cannot be used");
    }
    if (schema->dictionary) {
        ArrowType type = flat_type(format);
        type.kind = ARROW_DICTIONARY;
        return with_values(type, schema->dictionary, depth);
    }
    if (text_equals(format, "+r") && schema->n_children == 2) {
        ArrowType type = flat_type(schema->children[0]->format);
        type.kind = ARROW_RUNS;
        return with_values(type, schema->children[1], depth);
    }
    bool fixed = text_starts_with(format, "+w:");
    if ((fixed || TEXT_ANY(text_equals, format, "+l", "+L", "+vl", "+vL")) &&
        schema->n_children == 1) {
        ArrowType type = {.kind = ARROW_LIST,
                          .layout = fixed              ? LAYOUT_FIXED
                                    : format[1] == 'v' ? LAYOUT_VIEWS
                                                       : LAYOUT_OFFSETS,
                          .size = fixed                 ? (int)strtol(format + 3, NULL, 10)
                                  : strchr(format, 'L') ? 8
                                                        : 4};
        return with_values(type, schema->children[0], depth);
    }
    if (cell_equals(extension, "pandas.interval") && text_equals(format, "+s") &&
        schema->n_children == 2) {
        return range_type(schema, depth);
    }
    if (cell_equals(extension, "pandas.period") && text_equals(format, "l")) {
        return period_type(schema);
    }
    return cell_equals(extension, "arrow.uuid") && text_equals(format, "w:16")
               ? (ArrowType){.kind = ARROW_UUID, .size = 16}
               : flat_type(format);
}
// NOLINTEND(misc-no-recursion)

ArrowType arrow_type(const struct ArrowSchema *schema) {
    return type_within(schema, 0);
}

const ArrowType *arrow_plain_type(const ArrowType *type) {
    while (type->kind == ARROW_DICTIONARY || type->kind == ARROW_RUNS) {
        type = type->values;
    }
    return type;
}
