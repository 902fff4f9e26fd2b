// A YAML document as a checked tree: aliases are resolved, keys do not repeat, and size and
// depth are bounded. Every function reports bad input with the node's file and line. A tree
// lasts as long as the current scope.
#pragma once

#include "runtime/base/names.h"

enum { DOCUMENT_MAX_BYTES = 16 << 20, DOCUMENT_MAX_NODES = 1 << 20, DOCUMENT_MAX_DEPTH = 32 };

typedef enum YamlKind { NODE_NULL, NODE_SCALAR, NODE_LIST, NODE_MAP } YamlKind;

typedef struct YamlNode {
    YamlKind kind;
    char *text;  // of a scalar
    bool quoted; // so it is text, whatever it looks like
    int count;   // of a list's items or a map's pairs
    struct YamlNode **keys, **items;
    const char *file;
    const char *label; // for messages: the key that it lies under, or NULL
    int line;          // from 1; 0 on the command line
} YamlNode;

YamlNode *document_load(const char *path);
YamlNode *document_parse(const char *text, size_t length, const char *name);

// The same for a checkpoint's manifest. Those grow with a model's
// classes and columns, so they may have far more values, unless they use aliases.
#define RECORD_MAX_BYTES ((size_t)4 << 30)
YamlNode *document_parse_record(const char *text, size_t length, const char *name);

// The value of a KEY=VALUE argument. With `literal`, it is taken as text as it stands.
YamlNode *document_from_argument(const char *text, bool literal);

// Fails with status 2 and "FILE:LINE: KEY: cause".
__attribute__((noreturn, format(printf, 2, 3))) void node_fail(const YamlNode *node,
                                                               const char *format, ...);

const YamlNode *node_find(const YamlNode *map,
                          const char *key); // NULL if absent, or if `map` is NULL
const YamlNode *node_get(const YamlNode *map, const char *key); // it must be there
const char *node_text(const YamlNode *node);
int64_t node_integer(const YamlNode *node, int64_t least, int64_t most);
uint64_t node_unsigned(const YamlNode *node); // decimal or 0x; a negative number wraps
uint64_t node_hex(const YamlNode *node);      // hex digits alone
double node_number(const YamlNode *node);     // NaN for null
double node_number_in(const YamlNode *node, double least, double most);
bool node_bool(const YamlNode *node);
bool node_spells_null(const YamlNode *node); // as `null` or `~`, and is not just left empty
Names node_names(const YamlNode *node);      // a list of scalars, or one scalar

// Scalars that this parser and PyYAML both read back unchanged.
void document_add_string(Text *text, const char *string);
void document_add_number(Text *text, double value);
void document_add_names(Text *text, const Names *names);                 // [a, b]
void document_add_list(Text *text, const char *key, const Names *names); // a line of a section
