// Reads and writes the value of each kind of key.
#include "app/config/keys.h"
#include "runtime/base/files.h"

#include <stdlib.h>
#include <strings.h>

enum { MAX_WIDTHS = 64, MAX_NAMES = 1 << 14, MAX_VALUES = 256, MAX_TEXT_BYTES = 4096 };

static const char *const interval_words[] = {"end", "epoch", "never"}; // at -EVERY_...

Names value_choices(const ConfigKey *key) {
    Names names = {0};
    char *list = text_copy(key->choices);
    for (char *rest = list; rest;) {
        names_add(&names, strsep(&rest, "|"));
    }
    return names;
}

static int read_choice(const ConfigKey *key, const YamlNode *node) {
    const char *text = node_text(node);
    Names choices = value_choices(key);
    for (int i = 0; *text && i < choices.count; i++) {
        if (strcasecmp(choices.items[i], text) == 0) {
            return i;
        }
    }
    names_remove(&choices, "");
    node_fail(node, "expected one of %s, not '%.200s'", names_join(&choices, ", "), text);
}

void value_check_text(const YamlNode *node, const char *text) {
    if (strlen(text) > MAX_TEXT_BYTES) {
        node_fail(node, "the text is longer than %d bytes", MAX_TEXT_BYTES);
    }
    for (const char *c = text; *c; c += text_character_bytes(c)) {
        if (text_character_bytes(c) == 0) {
            node_fail(node, "the text is not UTF-8, so the run could not record it");
        }
    }
}

static char *read_text(const YamlNode *node) {
    const char *text = node_text(node);
    value_check_text(node, text);
    if (!*text) {
        node_fail(node, "the text is empty");
    }
    return text_copy(text);
}

static Names read_names(const YamlNode *node) {
    if (node->count > MAX_NAMES) {
        node_fail(node, "more than %d items", MAX_NAMES);
    }
    for (int i = 0; i < node->count; i++) {
        value_check_text(node->items[i], node->items[i]->text ? node->items[i]->text : "");
    }
    value_check_text(node, node->text ? node->text : "");
    return node_names(node);
}

static Names read_values(const YamlNode *node) {
    if (node->kind == NODE_LIST && (node->count == 0 || node->count > MAX_VALUES)) {
        node_fail(node, "expected one value, or a list of 1 to %d", MAX_VALUES);
    }
    Names values = {0};
    for (int i = 0; i < MAX(node->count, 1); i++) {
        names_add(&values, read_text(node->kind == NODE_LIST ? node->items[i] : node));
    }
    return values;
}

// METRIC, TASK.METRIC or tasks.TASK.METRIC.
static Criterion read_criterion(const ConfigKey *key, const YamlNode *node) {
    char *task = read_text(node), *dot = strrchr(task, '.');
    YamlNode metric = *node;
    metric.text = dot ? dot + 1 : task;
    if (dot) {
        *dot = '\0';
        task += text_starts_with(task, "tasks.") ? strlen("tasks.") : 0;
    }
    return (Criterion){.metric = read_choice(key, &metric), .task = dot ? task : NULL};
}

static Widths read_widths(const ConfigKey *key, const YamlNode *node) {
    if (node->kind != NODE_LIST || node->count > MAX_WIDTHS) {
        node_fail(node, "expected a list of at most %d widths, such as [256, 64]", MAX_WIDTHS);
    }
    Widths widths = {.items = NEW(int, node->count), .count = node->count};
    for (int i = 0; i < node->count; i++) {
        widths.items[i] =
            (int)node_integer(node->items[i], (int64_t)key->least, (int64_t)key->most);
    }
    return widths;
}

static void read_pair(const ConfigKey *key, const YamlNode *node, double *pair) {
    if (node->kind != NODE_LIST || node->count != 2) {
        node_fail(node, "expected two numbers, such as %s", key->initial);
    }
    for (int i = 0; i < 2; i++) {
        pair[i] = node_number_in(node->items[i], key->least, key->most);
    }
}

// A row number, `end`, or a share of the rows: 0.5 or 6/7.
static RowBound read_bound(const YamlNode *node) {
    const char *text = node_text(node);
    if (strcmp(text, "end") == 0) {
        return (RowBound){.share = 1};
    }
    char *end;
    double share = strtod(text, &end);
    if (*end == '/') {
        share /= strtod(end + 1, &end);
    } else if (!strchr(text, '.') || share > 1) {
        return (RowBound){.row = node_integer(node, 0, INT64_MAX)};
    }
    if (*end || !(share >= 0 && share <= 1)) {
        node_fail(node, "expected a row number, `end` or a share such as 0.5 or 6/7, not '%.200s'",
                  text);
    }
    return (RowBound){.share = share};
}

static RowRange read_rows(const YamlNode *node) {
    if (node->kind != NODE_LIST || node->count != 2) {
        node_fail(node, "expected [FIRST, END], such as [0, 1000], [0, 6/7] or [0.5, end]");
    }
    RowRange range = {
        .given = true, .first = read_bound(node->items[0]), .end = read_bound(node->items[1])};
    if (range.end.share > 0 ? range.first.share >= range.end.share
                            : range.first.row >= range.end.row) {
        node_fail(node, "the range holds no rows");
    }
    return range;
}

static int64_t read_interval(const YamlNode *node) {
    const char *text = node_text(node);
    for (int i = 0; i < COUNT_OF(interval_words); i++) {
        if (strcasecmp(text, interval_words[i]) == 0) {
            return -i;
        }
    }
    if (*text < '0' || *text > '9') {
        node_fail(node, "expected a number of steps, epoch, end or never, not '%.200s'", text);
    }
    return node_integer(node, 0, (int64_t)1e15);
}

// Seconds, a sum of parts such as 1h30m, or H:MM:SS.
static double read_duration(const YamlNode *node) {
    static const char *const units[] = {"ms", "sec", "s", "min", "m", "h", "d"};
    static const double lengths[] = {1e-3, 1, 1, 60, 60, 3600, 86400};
    const char *text = node_text(node), *rest = text;
    bool clock = strchr(text, ':') != strrchr(text, ':'), valid = *text;
    double seconds = 0;
    for (int part = 0; valid && *rest; part++) {
        char *end;
        double count = strtod(rest, &end);
        valid = end != rest && count >= 0;
        rest = end + strspn(end, " ");
        int unit = 0;
        while (unit < COUNT_OF(units) && !text_starts_with(rest, units[unit])) {
            unit++;
        }
        if (clock) {
            valid &= part < 2 ? *rest == ':' && rest[1] : !*rest;
            rest += *rest == ':';
            seconds = seconds * 60 + count;
        } else if (unit < COUNT_OF(units)) {
            rest += strlen(units[unit]);
            seconds += count * lengths[unit];
        } else {
            valid &= part == 0 && !*rest;
            seconds = count;
        }
    }
    if (!valid || !(seconds <= 1e9)) {
        node_fail(node, "expected seconds, or a time such as 90s, 1h30m or 1:30:00, not '%.200s'",
                  text);
    }
    return seconds;
}

static void read_id_format(const ConfigKey *key, const YamlNode *node, ImportSpec *data) {
    data->id_format = node->kind == NODE_MAP ? ID_AUTO : (IdFormat)read_choice(key, node);
    for (int i = 0; i < node->count; i++) {
        bool hex = read_choice(key, node->items[i]) == ID_HEX;
        names_add(hex ? &data->hex_columns : &data->auto_columns, node->keys[i]->text);
    }
}

static void read_bag_separator(const YamlNode *node, ImportSpec *data) {
    data->bag_separator = node->kind == NODE_MAP ? "|" : read_text(node);
    data->bag_columns = data->bag_separators = (Names){0};
    for (int i = 0; i < node->count; i++) {
        names_add(&data->bag_columns, read_text(node->keys[i]));
        names_add(&data->bag_separators, read_text(node->items[i]));
    }
}

static Attended read_attended(const YamlNode *node) {
    if (node->kind != NODE_MAP || node->count > MOST_ATTENDED) {
        node_fail(node,
                  "expected a map of at most %d bags to their queries, such as {history: item}",
                  MOST_ATTENDED);
    }
    Attended attended = {0};
    for (int i = 0; i < node->count; i++) {
        names_add(&attended.histories, read_text(node->keys[i]));
        names_add(&attended.queries, read_text(node->items[i]));
    }
    return attended;
}

static Choice read_tristate(const YamlNode *node) {
    return strcasecmp(node_text(node), "auto") == 0 ? CHOICE_AUTO
           : node_bool(node)                        ? CHOICE_YES
                                                    : CHOICE_NO;
}

static void expand_paths(const ConfigKey *key, void *field) {
    if (key->kind == KEY_TEXT) {
        *(char **)field = file_expand_home(*(char **)field);
    }
    for (int i = 0; key->kind == KEY_NAMES && i < ((Names *)field)->count; i++) {
        ((Names *)field)->items[i] = file_expand_home(((Names *)field)->items[i]);
    }
}

// clang-format off
void value_read(const ConfigKey *key, const YamlNode *node, void *field) {
    switch (key->kind) {
    case KEY_INT:       *(int *)field = (int)node_integer(node, (int)key->least, (int)key->most); break;
    case KEY_INT64:     *(int64_t *)field = node_integer(node, (int64_t)key->least, (int64_t)key->most); break;
    case KEY_ID:        *(uint64_t *)field = node_unsigned(node); break;
    case KEY_NUMBER:    *(double *)field = node_number_in(node, key->least, key->most); break;
    case KEY_PAIR:      read_pair(key, node, field); break;
    case KEY_BOOL:      *(bool *)field = node_bool(node); break;
    case KEY_CHOICE:    *(int *)field = read_choice(key, node); break;
    case KEY_TRISTATE:  *(Choice *)field = read_tristate(node); break;
    case KEY_TEXT:      *(char **)field = read_text(node); break;
    case KEY_NAMES:     *(Names *)field = read_names(node); break;
    case KEY_VALUES:    *(Names *)field = read_values(node); break;
    case KEY_CRITERION: *(Criterion *)field = read_criterion(key, node); break;
    case KEY_WIDTHS:    *(Widths *)field = read_widths(key, node); break;
    case KEY_ROWS:      *(RowRange *)field = read_rows(node); break;
    case KEY_INTERVAL:  *(int64_t *)field = read_interval(node); break;
    case KEY_DURATION:  *(double *)field = read_duration(node); break;
    case KEY_ATTENDED:  *(Attended *)field = read_attended(node); break;
    case KEY_ID_FORMAT: read_id_format(key, node, field); break;
    case KEY_BAG_SEPARATOR: read_bag_separator(node, field); break;
    }
    if (key->flags & KEY_PATH) {
        expand_paths(key, field);
    }
}
// clang-format on

static void write_choice(const ConfigKey *key, int choice, Text *text) {
    Names choices = value_choices(key);
    REQUIRE(choices.items && choice < choices.count);
    text_add(text, "%s", choices.items[choice]);
}

static void write_values(const Names *values, Text *text) {
    if (values->count == 1) {
        document_add_string(text, values->items[0]);
    } else {
        document_add_names(text, values);
    }
}

static void write_criterion(const ConfigKey *key, const Criterion *criterion, Text *text) {
    if (criterion->task) {
        text_add(text, "%s.", criterion->task);
    }
    write_choice(key, criterion->metric, text);
}

static void write_widths(const Widths *widths, Text *text) {
    text_add(text, "[");
    for (int i = 0; i < widths->count; i++) {
        text_add(text, "%s%d", i ? ", " : "", widths->items[i]);
    }
    text_add(text, "]");
}

static void write_pair(const double *pair, Text *text) {
    for (int i = 0; i < 2; i++) {
        text_add(text, "%s", i ? ", " : "[");
        document_add_number(text, pair[i]);
    }
    text_add(text, "]");
}

static void write_rows(const RowRange *range, Text *text) {
    for (int i = 0; i < 2; i++) {
        RowBound bound = i ? range->end : range->first;
        text_add(text, "%s", i ? ", " : "[");
        if (bound.share == 1) {
            text_add(text, "end");
        } else if (bound.share > 0) {
            document_add_number(text, bound.share);
        } else {
            text_add(text, "%lld", (long long)bound.row);
        }
    }
    text_add(text, "]");
}

static void write_interval(int64_t interval, Text *text) {
    if (interval > 0) {
        text_add(text, "%lld", (long long)interval);
    } else {
        text_add(text, "%s", interval_words[-interval]);
    }
}

static void write_id_format(const ConfigKey *key, const ImportSpec *data, Text *text) {
    int hex = data->hex_columns.count, count = hex + data->auto_columns.count;
    if (count == 0) {
        write_choice(key, (int)data->id_format, text);
    }
    for (int i = 0; i < count; i++) {
        text_add(text, "%s", i ? ", " : "{");
        document_add_string(text, i < hex ? data->hex_columns.items[i]
                                          : data->auto_columns.items[i - hex]);
        text_add(text, ": %s%s", i < hex ? "hex" : "auto", i == count - 1 ? "}" : "");
    }
}

static void write_map(const Names *keys, const Names *values, Text *text) {
    text_add(text, "{");
    for (int i = 0; i < keys->count; i++) {
        text_add(text, "%s", i ? ", " : "");
        document_add_string(text, keys->items[i]);
        text_add(text, ": ");
        document_add_string(text, values->items[i]);
    }
    text_add(text, "}");
}

static void write_bag_separator(const ImportSpec *data, Text *text) {
    if (data->bag_columns.count == 0) {
        document_add_string(text, data->bag_separator);
    } else {
        write_map(&data->bag_columns, &data->bag_separators, text);
    }
}

static void write_attended(const Attended *attended, Text *text) {
    write_map(&attended->histories, &attended->queries, text);
}

// clang-format off
void value_write(const ConfigKey *key, const void *field, Text *text) {
    static const char *const tristates[] = {"auto", "false", "true"};
    switch (key->kind) {
    case KEY_INT:       text_add(text, "%d", *(const int *)field); break;
    case KEY_INT64:     text_add(text, "%lld", (long long)*(const int64_t *)field); break;
    case KEY_ID:        text_add(text, "%llu", (unsigned long long)*(const uint64_t *)field); break;
    case KEY_DURATION:
    case KEY_NUMBER:    document_add_number(text, *(const double *)field); break;
    case KEY_PAIR:      write_pair(field, text); break;
    case KEY_BOOL:      text_add(text, "%s", *(const bool *)field ? "true" : "false"); break;
    case KEY_CHOICE:    write_choice(key, *(const int *)field, text); break;
    case KEY_TRISTATE:  text_add(text, "%s", tristates[*(const Choice *)field]); break;
    case KEY_TEXT:      document_add_string(text, *(char *const *)field); break;
    case KEY_NAMES:     document_add_names(text, field); break;
    case KEY_VALUES:    write_values(field, text); break;
    case KEY_CRITERION: write_criterion(key, field, text); break;
    case KEY_WIDTHS:    write_widths(field, text); break;
    case KEY_ROWS:      write_rows(field, text); break;
    case KEY_INTERVAL:  write_interval(*(const int64_t *)field, text); break;
    case KEY_ATTENDED:  write_attended(field, text); break;
    case KEY_ID_FORMAT: write_id_format(key, field, text); break;
    case KEY_BAG_SEPARATOR: write_bag_separator(field, text); break;
    }
}
// clang-format on
