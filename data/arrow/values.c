#include "data/arrow/values.h"

#include "data/rows/times.h"

// The run that holds the place `at`.
static int64_t find_run(const ArrowType *type, const struct ArrowArray *ends, int64_t at) {
    int64_t low = 0, high = ends->length - 1;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        bool after =
            arrow_integer_at(ends->buffers[1], ends->offset + middle, type->size, false) <= at;
        low = after ? middle + 1 : low;
        high = after ? high : middle;
    }
    return low;
}

ArrowValue arrow_value(const ArrowType *type, const struct ArrowArray *array, int64_t index) {
    for (;; type = type->values) {
        ArrowValue value = {.type = type, .array = array, .at = array->offset + index};
        if (type->kind == ARROW_RUNS) {
            index = find_run(type, array->children[0], value.at);
            array = array->children[1];
        } else if (type->kind == ARROW_NULL || type->kind == ARROW_UNUSABLE ||
                   arrow_is_null(array, value.at) ||
                   (type->kind == ARROW_FLOAT && isnan(arrow_number(value)))) {
            return (ArrowValue){0};
        } else if (type->kind == ARROW_DICTIONARY) {
            index = arrow_integer(value);
            array = array->dictionary;
        } else {
            return value;
        }
    }
}

Cell arrow_bytes(ArrowValue value) {
    enum { VIEW_BYTES = 16, MOST_INLINE_BYTES = 12 };
    const void **buffers = value.array->buffers;
    int size = value.type->size;
    if (value.type->layout == LAYOUT_FIXED) {
        return size ? (Cell){.at = (const char *)buffers[1] + value.at * size,
                             .length = (size_t)size}
                    : cell_of("");
    }
    if (value.type->layout == LAYOUT_OFFSETS) {
        int64_t start = arrow_integer_at(buffers[1], value.at, size, false);
        int64_t end = arrow_integer_at(buffers[1], value.at + 1, size, false);
        return end > start
                   ? (Cell){.at = (const char *)buffers[2] + start, .length = (size_t)(end - start)}
                   : cell_of("");
    }
    const char *view = (const char *)buffers[1] + value.at * VIEW_BYTES;
    int32_t fields[4]; // its length, its first bytes, its buffer and its offset there
    memcpy(fields, view, sizeof fields);
    return (Cell){.at = fields[0] <= MOST_INLINE_BYTES
                            ? view + sizeof(int32_t)
                            : (const char *)buffers[2 + fields[2]] + fields[3],
                  .length = (size_t)fields[0]};
}

ArrowItems arrow_items(ArrowValue list) {
    const void **buffers = list.array->buffers;
    int size = list.type->size;
    if (list.type->layout == LAYOUT_FIXED) {
        return (ArrowItems){.first = list.at * size, .count = size};
    }
    int64_t first = arrow_integer_at(buffers[1], list.at, size, false);
    return (ArrowItems){.first = first,
                        .count =
                            list.type->layout == LAYOUT_VIEWS
                                ? arrow_integer_at(buffers[2], list.at, size, false)
                                : arrow_integer_at(buffers[1], list.at + 1, size, false) - first};
}

__attribute__((format(printf, 2, 3))) static Cell print(char *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer, ARROW_TEXT_BYTES, format, arguments);
    va_end(arguments);
    return cell_of(buffer);
}

static Cell print_number(ArrowValue value, char *buffer) {
    static const char digits[] = "0123456789";
    if (value.type->kind == ARROW_FLOAT) {
        return digits_print_float(arrow_number(value), arrow_significand_bits(value.type), buffer);
    }
    int64_t whole = arrow_integer(value);
    return (uint64_t)whole < 10      ? (Cell){.at = digits + whole, .length = 1} // most labels
           : value.type->is_unsigned ? print(buffer, "%llu", (unsigned long long)whole)
                                     : print(buffer, "%lld", (long long)whole);
}

// The integer is in two's complement, with its lowest word first.
static Cell print_decimal(ArrowValue value, char *buffer) {
    uint32_t words[8];
    int count = value.type->size / 4, carry = 1;
    memcpy(words, (const char *)value.array->buffers[1] + value.at * value.type->size,
           (size_t)count * 4);
    bool negative = words[count - 1] >> 31;
    for (int i = 0; negative && i < count; i++) {
        words[i] = ~words[i] + (uint32_t)carry;
        carry &= words[i] == 0;
    }
    char text[96], *start = text + 80;
    int length = snprintf(start, 16, "e%+d", -value.type->scale);
    for (bool more = true; more; length++) {
        uint64_t rest = 0;
        more = false;
        for (int i = count - 1; i >= 0; i--) {
            rest = rest << 32 | words[i];
            words[i] = (uint32_t)(rest / 10);
            rest %= 10;
            more |= words[i] != 0;
        }
        *--start = (char)('0' + rest);
    }
    Digits number;
    REQUIRE(digits_parse((Cell){.at = start, .length = (size_t)length}, '.', &number));
    number.negative = negative;
    return digits_print(&number, buffer);
}

static Cell print_uuid(ArrowValue value, char *buffer) {
    const unsigned char *bytes = (const unsigned char *)arrow_bytes(value).at;
    int length = 0;
    for (int i = 0; i < 16; i++) {
        length += snprintf(buffer + length, 4, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x",
                           bytes[i]);
    }
    return cell_of(buffer);
}

static Cell print_time(ArrowValue value, char *buffer) {
    TimeValue time =
        time_of_ticks(value.type->kind == ARROW_SPAN, arrow_integer(value), value.type->ticks);
    time.seconds = (int64_t)((uint64_t)time.seconds * (uint64_t)value.type->seconds);
    return time_print(time, buffer);
}

static Cell print_calendar_span(ArrowValue value, char *buffer) {
    struct {
        int32_t months, days;
        int64_t nanoseconds;
    } span;
    char text[TIME_TEXT_BYTES];
    memcpy(&span, arrow_bytes(value).at, sizeof span);
    TimeValue time = time_of_ticks(true, span.nanoseconds, 1000000000);
    time.seconds += (int64_t)span.days * DAY_SECONDS;
    Cell rest = time_print(time, text);
    int length = span.months && !time.seconds && !time.nanoseconds ? 0 : (int)rest.length;
    return span.months ? cell_trim(print(buffer, "%d month%s %.*s", span.months,
                                         span.months == 1 ? "" : "s", length, rest.at))
                       : print(buffer, "%.*s", length, rest.at);
}

// Periods count from 1970, and its first week begins on the Monday before.
static Cell print_period(ArrowValue value, char *buffer) {
    char unit = value.type->marks[0], monday[TIME_TEXT_BYTES], sunday[TIME_TEXT_BYTES];
    int64_t number = (int32_t)arrow_integer(value), a_year = unit == 'M' ? 12 : unit == 'Q' ? 4 : 1;
    if (unit == 'W') {
        time_print((TimeValue){.seconds = (7 * number - 10) * DAY_SECONDS}, monday);
        time_print((TimeValue){.seconds = (7 * number - 4) * DAY_SECONDS}, sunday);
        return print(buffer, "%s/%s", monday, sunday);
    }
    long long year = (number + 1970 * a_year) / a_year,
              part = (number + 1970 * a_year) % a_year + 1;
    return unit == 'M'   ? print(buffer, "%lld-%02lld", year, part)
           : unit == 'Q' ? print(buffer, "%lldQ%lld", year, part)
                         : print(buffer, "%lld", year);
}

// As Python prints its bounds: (0.5, 1.0].
static Cell print_range(ArrowValue value, char *buffer) {
    char texts[2][ARROW_TEXT_BYTES];
    Cell bounds[2];
    const char *tails[2];
    for (int i = 0; i < 2; i++) {
        ArrowValue bound = arrow_value(value.type->values, value.array->children[i], value.at);
        if (!bound.type) {
            return cell_of("");
        }
        double number = arrow_number(bound);
        bounds[i] = print_number(bound, texts[i]);
        tails[i] = bound.type->kind == ARROW_FLOAT && isfinite(number) && number == floor(number)
                       ? ".0"
                       : "";
    }
    return print(buffer, "%c%.*s%s, %.*s%s%c", value.type->marks[0], (int)bounds[0].length,
                 bounds[0].at, tails[0], (int)bounds[1].length, bounds[1].at, tails[1],
                 value.type->marks[1]);
}

// clang-format off
Cell arrow_text(ArrowValue value, char buffer[ARROW_TEXT_BYTES]) {
    switch (value.type ? value.type->kind : ARROW_NULL) {
    case ARROW_TEXT:
    case ARROW_BYTES:         return cell_trim(arrow_bytes(value));
    case ARROW_INTEGER:
    case ARROW_FLOAT:         return print_number(value, buffer);
    case ARROW_DECIMAL:       return print_decimal(value, buffer);
    case ARROW_UUID:          return print_uuid(value, buffer);
    case ARROW_INSTANT:
    case ARROW_SPAN:          return print_time(value, buffer);
    case ARROW_CALENDAR_SPAN: return print_calendar_span(value, buffer);
    case ARROW_PERIOD:        return print_period(value, buffer);
    case ARROW_RANGE:         return print_range(value, buffer);
    case ARROW_BOOL: {
        const uint8_t *bits = value.array->buffers[1];
        return cell_of(bits[value.at >> 3] >> (value.at & 7) & 1 ? "true" : "false");
    }
    default:                  return cell_of("");
    }
}
// clang-format on

static void print_item(ArrowValue item, Text *text) {
    char buffer[ARROW_TEXT_BYTES];
    Cell cell = item.type ? arrow_text(item, buffer) : cell_of("null");
    bool quoted = item.type && item.type->kind > ARROW_DECIMAL;
    text_add_bytes(text, "\"", quoted);
    for (size_t i = 0; i < cell.length; i++) {
        text_add_bytes(text, "\\", cell.at[i] == '"' || cell.at[i] == '\\');
        text_add_bytes(text, cell.at + i, 1);
    }
    text_add_bytes(text, "\"", quoted);
}

void arrow_print(ArrowValue value, int64_t most, Text *text) {
    if (!value.type || value.type->kind != ARROW_LIST) {
        char buffer[ARROW_TEXT_BYTES];
        Cell cell = arrow_text(value, buffer);
        text_add_bytes(text, cell.at, cell.length);
        return;
    }
    ArrowItems items = arrow_items(value);
    text_add_bytes(text, "[", 1);
    for (int64_t i = 0; i < MIN(items.count, most); i++) {
        text_add_bytes(text, ", ", i > 0 ? 2 : 0);
        print_item(arrow_item(value, items.first + i), text);
    }
    text_add_bytes(text, "]", 1);
}
