// Typed values from a document's nodes, and scalars that read back unchanged.
#include "app/config/document.h"

#include "runtime/base/numeric.h"
#include "runtime/base/units.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

enum { NUMBER_BYTES = 80 };

void node_fail(const YamlNode *node, const char *format, ...) {
    FORMAT_INTO(cause, format);
    if (node->line == 0) {
        fail(EXIT_INPUT, "%s: %s", node->file, cause);
    }
    fail(EXIT_INPUT, "%s:%d: %.200s%s%s", node->file, node->line, node->label ? node->label : "",
         node->label ? ": " : "", cause);
}

__attribute__((noreturn)) static void fail_expected(const YamlNode *node, const char *expected) {
    if (node->kind == NODE_SCALAR) {
        node_fail(node, "expected %s, not '%.200s'", expected, node->text);
    }
    node_fail(node, "expected %s, not %s", expected,
              node->kind == NODE_NULL   ? "an empty value"
              : node->kind == NODE_LIST ? "a list"
                                        : "a map");
}

const YamlNode *node_find(const YamlNode *map, const char *key) {
    if (!map || map->kind == NODE_NULL) {
        return NULL;
    }
    if (map->kind != NODE_MAP) {
        fail_expected(map, "a map of keys");
    }
    for (int i = 0; i < map->count; i++) {
        if (strcmp(map->keys[i]->text, key) == 0) {
            return map->items[i];
        }
    }
    return NULL;
}

const YamlNode *node_get(const YamlNode *map, const char *key) {
    const YamlNode *node = node_find(map, key);
    if (!node) {
        node_fail(map, "the key '%s' is missing", key);
    }
    return node;
}

const char *node_text(const YamlNode *node) {
    if (node->kind != NODE_SCALAR) {
        fail_expected(node, "a single value");
    }
    return node->text;
}

// Copies a number without the underscores between its digits. False if it cannot be a number.
static bool copy_digits(const YamlNode *node, char digits[NUMBER_BYTES]) {
    if (node->kind != NODE_SCALAR || strlen(node->text) >= NUMBER_BYTES) {
        return false;
    }
    int length = 0;
    for (const char *c = node->text; *c; c++) {
        if (*c != '_' || length == 0 || !isdigit((unsigned char)c[1])) {
            digits[length++] = *c;
        }
    }
    digits[length] = '\0';
    return length > 0 && !isspace((unsigned char)digits[0]);
}

static bool parse_number(const YamlNode *node, double *value) {
    char digits[NUMBER_BYTES], *end;
    if (!copy_digits(node, digits)) {
        return false;
    }
    *value = strtod(digits, &end);
    return !*end && isfinite(*value);
}

// A leading zero is refused: it is octal to some parsers, or half of a number such as 1,024.
static bool parse_whole(const YamlNode *node, bool *negative, uint64_t *magnitude) {
    char digits[NUMBER_BYTES], *end;
    if (!copy_digits(node, digits)) {
        return false;
    }
    *negative = digits[0] == '-';
    const char *start = digits + (digits[0] == '-' || digits[0] == '+');
    if (!isdigit((unsigned char)start[0]) ||
        (start[0] == '0' && isdigit((unsigned char)start[1]))) {
        return false;
    }
    errno = 0;
    *magnitude = strtoull(start, &end, 0);
    if (!*end) {
        return errno == 0;
    }
    double value; // as in 1e6 and 256.0; but 1.000 may mean a thousand
    if (strcmp(end, ".000") == 0 || !parse_number(node, &value) || value != floor(value) ||
        fabs(value) > 0x1p53) {
        return false;
    }
    *magnitude = (uint64_t)fabs(value);
    return true;
}

int64_t node_integer(const YamlNode *node, int64_t least, int64_t most) {
    bool negative;
    uint64_t magnitude;
    if (parse_whole(node, &negative, &magnitude) && magnitude <= INT64_MAX) {
        int64_t value = negative ? -(int64_t)magnitude : (int64_t)magnitude;
        if (value >= least && value <= most) {
            return value;
        }
    }
    char expected[96];
    snprintf(expected, sizeof expected, "a whole number from %lld to %lld", (long long)least,
             (long long)most);
    fail_expected(node, expected);
}

uint64_t node_unsigned(const YamlNode *node) {
    bool negative;
    uint64_t magnitude;
    if (!parse_whole(node, &negative, &magnitude) || (negative && magnitude > 1ULL << 63)) {
        fail_expected(node, "a whole number of at most 64 bits");
    }
    return negative ? -magnitude : magnitude;
}

uint64_t node_hex(const YamlNode *node) {
    const char *text = node_text(node);
    if (!*text || strlen(text) > 16 || text[strspn(text, "0123456789abcdef")]) {
        fail_expected(node, "up to 16 hex digits");
    }
    return strtoull(text, NULL, 16);
}

double node_number(const YamlNode *node) {
    double value = NAN;
    if (node->kind != NODE_NULL && !parse_number(node, &value)) {
        fail_expected(node, "a number such as 0.5 or 1e-3");
    }
    return value;
}

double node_number_in(const YamlNode *node, double least, double most) {
    double value = node_number(node);
    if (!(value >= least && value <= most)) {
        char expected[96];
        snprintf(expected, sizeof expected, "a number from %g to %g", least, most);
        fail_expected(node, expected);
    }
    return value;
}

bool node_bool(const YamlNode *node) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (int i = 0; node->kind == NODE_SCALAR && i < COUNT_OF(words); i++) {
        if (strcasecmp(node->text, words[i]) == 0) {
            return i % 2;
        }
    }
    fail_expected(node, "true or false");
}

bool node_spells_null(const YamlNode *node) {
    return node->kind == NODE_NULL && node->text && *node->text;
}

Names node_names(const YamlNode *node) {
    Names names = {0};
    if (node->kind == NODE_MAP) {
        fail_expected(node, "a name or a list of names");
    }
    if (node->kind == NODE_SCALAR) {
        names_add(&names, node->text);
    }
    for (int i = 0; i < node->count; i++) {
        const YamlNode *item = node->items[i]; // a column may be called `null`
        names_add(&names, node_spells_null(item) ? item->text : node_text(item));
    }
    return names;
}

static bool is_safe_plain(const char *string) {
    static const char *const reserved[] = {"y",   "n",    "yes",   "no",  "on",
                                           "off", "true", "false", "null"};
    for (int i = 0; i < COUNT_OF(reserved); i++) {
        if (strcasecmp(string, reserved[i]) == 0) {
            return false;
        }
    }
    for (const char *c = string; *c; c++) {
        if (!isalnum((unsigned char)*c) && !strchr("_./-", *c)) {
            return false;
        }
    }
    return isalpha((unsigned char)string[0]) || string[0] == '/';
}

// Besides the controls, what a YAML parser takes for a line break, a byte-order mark or nothing.
static bool needs_escape(unsigned code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029 ||
           code == 0xfeff || code == 0xfffe || code == 0xffff;
}

// A byte that is not UTF-8 is taken as Latin-1.
static void add_quoted(Text *text, const char *string) {
    text_add_bytes(text, "\"", 1);
    while (*string) {
        int bytes = text_character_bytes(string);
        unsigned code = (unsigned char)*string & (bytes > 1 ? 0x7fU >> bytes : 0xffU);
        for (int i = 1; i < bytes; i++) {
            code = code << 6 | (string[i] & 0x3fU);
        }
        if (code == '"' || code == '\\') {
            text_add(text, "\\%c", *string);
        } else if (bytes == 0 || needs_escape(code)) {
            text_add(text, "\\u%04x", code);
        } else {
            text_add_bytes(text, string, (size_t)bytes);
        }
        string += MAX(bytes, 1);
    }
    text_add_bytes(text, "\"", 1);
}

void document_add_string(Text *text, const char *string) {
    if (is_safe_plain(string)) {
        text_add(text, "%s", string);
    } else {
        add_quoted(text, string);
    }
}

// PyYAML reads 1e-08 as text, and 1.0e-08 as a number.
void document_add_number(Text *text, double value) {
    ShortString digits = isfinite(value) ? text_shortest(value) : (ShortString){.chars = "null"};
    int mantissa = (int)strcspn(digits.chars, "e");
    bool bare = digits.chars[mantissa] && !strchr(digits.chars, '.');
    text_add(text, "%.*s%s%s", mantissa, digits.chars, bare ? ".0" : "", digits.chars + mantissa);
}

void document_add_names(Text *text, const Names *names) {
    text_add(text, "[");
    for (int i = 0; i < names->count; i++) {
        text_add(text, "%s", i ? ", " : "");
        document_add_string(text, names->items[i]);
    }
    text_add(text, "]");
}

void document_add_list(Text *text, const char *key, const Names *names) {
    text_add(text, "  %s: ", key);
    document_add_names(text, names);
    text_add(text, "\n");
}
