#include "app/config/document.h"

#include "runtime/base/files.h"
#include "runtime/base/numeric.h"

#include <stdlib.h>
#include <yaml.h>

enum { MAX_ANCHORS = 1024 };

typedef struct Anchor {
    YamlNode *node;
    int64_t weight; // nodes that it stands for; 0 until it is complete
} Anchor;

// An argument has no lines.
typedef enum Origin { FROM_FILE, FROM_RECORD, FROM_ARGUMENT } Origin;

typedef struct YamlParser {
    yaml_parser_t yaml;
    yaml_event_t event;
    const char *text;
    size_t length;
    const char *name;
    Origin origin;
    int64_t weight;
    Names anchor_names;
    Anchor anchors[MAX_ANCHORS];
} YamlParser;

static YamlNode place(const YamlParser *parser, size_t line) {
    return (YamlNode){.file = parser->name,
                      .line = parser->origin == FROM_ARGUMENT ? 0 : (int)line + 1};
}

__attribute__((noreturn)) static void fail_syntax(const YamlParser *parser) {
    const yaml_parser_t *yaml = &parser->yaml;
    size_t line = yaml->problem_mark.line;
    const char *advice = "";
    if (yaml->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < MIN(yaml->problem_offset, parser->length); i++) {
            line += parser->text[i] == '\n';
        }
        advice = "; save the file as UTF-8 text";
    } else if (yaml->buffer.pointer && *yaml->buffer.pointer == '\t') {
        advice = "; indent with spaces, not tabs";
    } else if (yaml->problem && strstr(yaml->problem, "mapping values")) {
        advice = "; check the indentation, and that a space follows each key's colon";
    }
    YamlNode at = place(parser, line);
    node_fail(&at, "not valid YAML: %s%s%s%s", yaml->problem ? yaml->problem : "out of memory",
              yaml->context ? " " : "", yaml->context ? yaml->context : "", advice);
}

static yaml_event_type_t advance(YamlParser *parser) {
    yaml_event_delete(&parser->event);
    if (!yaml_parser_parse(&parser->yaml, &parser->event)) {
        fail_syntax(parser);
    }
    return parser->event.type;
}

static void add_weight(YamlParser *parser, const YamlNode *at, int64_t weight) {
    parser->weight += weight;
    int most =
        parser->origin == FROM_RECORD && !parser->anchor_names.count ? 1 << 30 : DOCUMENT_MAX_NODES;
    if (parser->weight > most) {
        node_fail(at, "more than %d values, with aliases expanded", most);
    }
}

static YamlNode *follow_alias(YamlParser *parser, const YamlNode *at) {
    const char *name = (const char *)parser->event.data.alias.anchor;
    int index = names_find(&parser->anchor_names, name);
    if (index < 0) {
        node_fail(at, "the alias *%s has no anchor; quote text that starts with *", name);
    }
    if (parser->anchors[index].weight == 0) {
        node_fail(at, "the alias *%s lies within its own anchor", name);
    }
    add_weight(parser, at, parser->anchors[index].weight);
    return parser->anchors[index].node;
}

static Anchor *add_anchor(YamlParser *parser, YamlNode *node) {
    const yaml_event_t *event = &parser->event;
    const char *name = (const char *)(event->type == YAML_SCALAR_EVENT ? event->data.scalar.anchor
                                      : event->type == YAML_SEQUENCE_START_EVENT
                                          ? event->data.sequence_start.anchor
                                          : event->data.mapping_start.anchor);
    if (!name) {
        return NULL;
    }
    if (names_find(&parser->anchor_names, name) >= 0) {
        node_fail(node, "the anchor &%s is repeated", name);
    }
    if (parser->anchor_names.count == MAX_ANCHORS) {
        node_fail(node, "more than %d anchors", MAX_ANCHORS);
    }
    Anchor *anchor = &parser->anchors[parser->anchor_names.count];
    names_add(&parser->anchor_names, name);
    *anchor = (Anchor){.node = node, .weight = 0};
    return anchor;
}

// Word processors and web pages put in characters that look like YAML's own and are not.
static void refuse_lookalikes(const YamlNode *node) {
    if (TEXT_ANY(text_starts_with, node->text, "\u2018", "\u2019", "\u201c", "\u201d", "\u201e")) {
        node_fail(node, "%s has curly quotes; type straight ones", node->text);
    }
    if (strstr(node->text, "\u00a0")) {
        node_fail(node, "'%s' holds a no-break space; type a plain one, or quote the text",
                  node->text);
    }
}

static void set_scalar(YamlNode *node, const char *text, bool quoted) {
    node->text = text_copy(text);
    node->quoted = quoted;
    bool null = TEXT_ANY(text_equals, text, "", "~", "null", "Null", "NULL");
    node->kind = null && !quoted ? NODE_NULL : NODE_SCALAR;
}

static int compare_keys(const void *left, const void *right) {
    const YamlNode *a = *(const YamlNode *const *)left, *b = *(const YamlNode *const *)right;
    int order = strcmp(a->text, b->text);
    return order ? order : a->line - b->line;
}

static void refuse_repeated_keys(const YamlNode *map) {
    AUTO_FREE YamlNode **keys = memory_copy(map->keys, (size_t)map->count * sizeof(void *));
    qsort(keys, (size_t)map->count, sizeof(void *), compare_keys);
    for (int i = 1; i < map->count; i++) {
        if (strcmp(keys[i - 1]->text, keys[i]->text) == 0) {
            node_fail(keys[i], "the key '%s' is repeated; it is first given on line %d",
                      keys[i]->text, MAX(keys[i - 1]->line, 1));
        }
    }
}

static YamlNode *read_node(YamlParser *parser, const char *label, int depth);

static void read_map(YamlParser *parser, YamlNode *map, int depth) { // NOLINT(misc-no-recursion)
    map->kind = NODE_MAP;
    while (advance(parser) != YAML_MAPPING_END_EVENT) {
        YamlNode *key = read_node(parser, NULL, depth + 1);
        if (!key->text) {
            node_fail(key, "a key must be plain text");
        }
        if (!key->quoted && strcmp(key->text, "<<") == 0) {
            node_fail(key, "merge keys (<<) are not supported; use `extends`");
        }
        advance(parser);
        YamlNode *item = read_node(parser, key->text, depth + 1);
        map->keys = memory_extend(map->keys, map->count, sizeof(void *));
        map->keys[map->count] = key;
        *APPEND(map->items, map->count) = item;
    }
    refuse_repeated_keys(map);
}

// Reads the node that the current event starts. The recursion is bounded by DOCUMENT_MAX_DEPTH.
// NOLINTNEXTLINE(misc-no-recursion)
static YamlNode *read_node(YamlParser *parser, const char *label, int depth) {
    const yaml_event_t *event = &parser->event;
    YamlNode at = place(parser, event->start_mark.line);
    if (event->type == YAML_ALIAS_EVENT) {
        return follow_alias(parser, &at);
    }
    if (depth > DOCUMENT_MAX_DEPTH) {
        node_fail(&at, "nested more than %d deep", DOCUMENT_MAX_DEPTH);
    }
    YamlNode *node = NEW(YamlNode, 1);
    *node = at;
    node->label = label;

    int64_t before = parser->weight;
    add_weight(parser, node, 1);
    Anchor *anchor = add_anchor(parser, node);
    if (event->type == YAML_SCALAR_EVENT) {
        set_scalar(node, (const char *)event->data.scalar.value,
                   event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE);
        if (strlen(node->text) != event->data.scalar.length) {
            node_fail(node, "text may not hold a NUL character");
        }
        if (!node->quoted) {
            refuse_lookalikes(node);
        }
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        node->kind = NODE_LIST;
        while (advance(parser) != YAML_SEQUENCE_END_EVENT) {
            YamlNode *item = read_node(parser, label, depth + 1);
            *APPEND(node->items, node->count) = item;
        }
    } else {
        read_map(parser, node, depth);
    }
    if (anchor) {
        anchor->weight = parser->weight - before;
    }
    return node;
}

static void release_parser(void *context) {
    YamlParser *parser = context;
    yaml_event_delete(&parser->event);
    yaml_parser_delete(&parser->yaml);
}

static YamlNode *empty(const char *name, Origin origin) {
    return memory_copy(&(YamlNode){.file = text_copy(name), .line = origin != FROM_ARGUMENT},
                       sizeof(YamlNode));
}

static YamlNode *parse(const char *text, size_t length, const char *name, Origin origin) {
    YamlNode *root = empty(name, origin);
    YamlParser parser = {.text = text, .length = length, .name = root->file, .origin = origin};
    REQUIRE(yaml_parser_initialize(&parser.yaml));
    fail_push(release_parser, &parser);
    yaml_parser_set_input_string(&parser.yaml, (const unsigned char *)text, length);
    advance(&parser);
    if (advance(&parser) != YAML_STREAM_END_EVENT) {
        advance(&parser);
        root = read_node(&parser, NULL, 0);
        advance(&parser);
        if (advance(&parser) != YAML_STREAM_END_EVENT) {
            YamlNode at = place(&parser, parser.event.start_mark.line);
            node_fail(&at, "a second YAML document starts here; only one is allowed");
        }
    }
    fail_pop();
    return root;
}

YamlNode *document_parse(const char *text, size_t length, const char *name) {
    return parse(text, length, name, FROM_FILE);
}

YamlNode *document_parse_record(const char *text, size_t length, const char *name) {
    return parse(text, length, name, FROM_RECORD);
}

YamlNode *document_load(const char *path) {
    size_t length;
    const char *text = file_read(path, DOCUMENT_MAX_BYTES, &length);
    return parse(text, length, path, FROM_FILE);
}

YamlNode *document_from_argument(const char *text, bool literal) {
    const char *value = strchr(text, '=') + 1, *name = text_format("command line: %.200s", text);
    YamlNode *root =
        literal ? empty(name, FROM_ARGUMENT) : parse(value, strlen(value), name, FROM_ARGUMENT);
    if (literal) {
        set_scalar(root, value, false);
    }
    return root;
}
