#include "runtime/base/text.h"

#include "runtime/base/numeric.h"

#include <stdlib.h>

void text_reserve(Text *text, size_t more) {
    if (text->length + more + 1 > text->capacity) {
        size_t capacity = MAX(64, 2 * (text->length + more + 1));
        text->chars = memory_resize(text->chars, capacity, 1);
        text->capacity = capacity;
    }
}

__attribute__((format(printf, 2, 0))) static void add_formatted(Text *text, const char *format,
                                                                va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    size_t length = (size_t)vsnprintf(NULL, 0, format, again);
    va_end(again);
    text_reserve(text, length);
    vsnprintf(text->chars + text->length, length + 1, format, arguments);
    text->length += length;
}

char *text_format(const char *format, ...) {
    Text text = {0};
    va_list arguments;
    va_start(arguments, format);
    add_formatted(&text, format, arguments);
    va_end(arguments);
    return text.chars;
}

char *text_copy(const char *string) {
    return string ? memory_copy(string, strlen(string) + 1) : NULL;
}

bool text_starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *string, const char *suffix) {
    size_t length = strlen(string), tail = strlen(suffix);
    return length >= tail && strcmp(string + length - tail, suffix) == 0;
}

bool text_equals(const char *string, const char *other) {
    return strcmp(string, other) == 0;
}

bool text_any(bool (*test)(const char *, const char *), const char *string,
              const char *const *list) {
    while (*list && !test(string, *list)) {
        list++;
    }
    return *list != NULL;
}

int text_character_bytes(const char *string) {
    const unsigned char *s = (const unsigned char *)string;
    if (s[0] < 0x80) {
        return 1;
    }
    int bytes = s[0] < 0xc2 ? 0 : s[0] < 0xe0 ? 2 : s[0] < 0xf0 ? 3 : s[0] < 0xf5 ? 4 : 0;
    for (int i = 1; i < bytes; i++) {
        if ((s[i] & 0xc0) != 0x80) {
            return 0;
        }
    }
    bool out_of_range = (s[0] == 0xe0 && s[1] < 0xa0) || (s[0] == 0xed && s[1] > 0x9f) ||
                        (s[0] == 0xf0 && s[1] < 0x90) || (s[0] == 0xf4 && s[1] > 0x8f);
    return out_of_range ? 0 : bytes;
}

void text_add(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_formatted(text, format, arguments);
    va_end(arguments);
}

void text_add_bytes(Text *text, const void *bytes, size_t count) {
    text_reserve(text, count);
    if (count) {
        memcpy(text->chars + text->length, bytes, count);
    }
    text->length += count;
    text->chars[text->length] = '\0';
}

char *text_as_utf8(const char *string) {
    Text text = {0};
    text_add_bytes(&text, "", 0);
    for (int bytes; *string; string += MAX(bytes, 1)) {
        unsigned char first = (unsigned char)*string, latin[] = {0xc0 | first >> 6, first & 0xbf};
        bytes = text_character_bytes(string);
        text_add_bytes(&text, bytes ? string : (char *)latin, bytes ? (size_t)bytes : sizeof latin);
    }
    return text.chars;
}

void text_add_csv_cell(Text *text, const char *string) {
    char *end;
    strtod(string, &end);
    bool formula = *string && strchr("=+-@\t\r", *string) && (*end || end == string);
    bool quoted = formula || strpbrk(string, ",;\"\t\r\n");
    text_add(text, "%s%s", quoted ? "\"" : "", formula ? "'" : "");
    for (; *string; string++) {
        text_add_bytes(text, *string == '"' ? "\"\"" : string, *string == '"' ? 2 : 1);
    }
    text_add(text, "%s", quoted ? "\"" : "");
}

void text_free(Text *text) {
    memory_free(text->chars);
    *text = (Text){0};
}
