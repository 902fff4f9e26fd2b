// Strings: formatting, and a growing buffer.
#pragma once

#include "runtime/base/memory.h"

// A new string, to be released with memory_free().
__attribute__((format(printf, 1, 2), returns_nonnull)) char *text_format(const char *format, ...);
char *text_copy(const char *string); // NULL gives NULL

bool text_starts_with(const char *string, const char *prefix);
bool text_ends_with(const char *string, const char *suffix);
bool text_equals(const char *string, const char *other);

// Whether one of those three holds for `string` and any of the texts that follow it.
#define TEXT_ANY(test, string, ...) text_any(test, string, (const char *[]){__VA_ARGS__, NULL})
bool text_any(bool (*test)(const char *, const char *), const char *string,
              const char *const *list);

// The bytes of the valid UTF-8 character at `string`, or 0 if there is none.
int text_character_bytes(const char *string);
char *text_as_utf8(const char *string); // a copy, with other bytes taken as Latin-1

// A growing string. {0} is an empty one; `chars` is NUL-terminated once anything was added.
typedef struct Text {
    char *chars;
    size_t length, capacity;
} Text;

__attribute__((format(printf, 2, 3))) void text_add(Text *text, const char *format, ...);
void text_add_bytes(Text *text, const void *bytes, size_t count);
void text_reserve(Text *text, size_t more);             // bytes
void text_add_csv_cell(Text *text, const char *string); // which no spreadsheet will run
void text_free(Text *text);
