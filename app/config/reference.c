// The config reference, in Markdown.
#include "app/config/keys.h"

static const char introduction[] =
    "# Config reference\n\n"
    "This page is the output of `dlrm --keys`.\n\n"
    "A config is a YAML file or the name of a [preset](presets.md). `extends: FILE` starts from\n"
    "another, found beside the file or among the presets. `KEY=VALUE` on the command line "
    "overrides\n"
    "a key: `optimizer.lr=0.1`, `'model.top_mlp=[64,32]'`. `null` takes back a key that has no\n"
    "default, or that the model does not use.\nPaths in values are relative to the working "
    "directory, or start with `~/`.\n\n"
    "An unknown or repeated key is an error. A file may hold 16 MiB and 2^20 values with its "
    "aliases\n"
    "expanded, nested 32 deep; merge keys (`<<`) are refused.\n\n"
    "| Values | Meaning |\n|---|---|\n"
    "| names | One name or a list |\n"
    "| rows | `[FIRST, END]`, each a row number, a share such as `0.5` or `6/7`, or `end` |\n"
    "| interval | A number of steps, `epoch`, `end` or `never` |\n"
    "| time | Seconds, or `90s`, `1h30m`, `1:30:00` |\n\n"
    "The column *May change* says whether a key may differ when a run is resumed (resume), and\n"
    "whether `eval`, `compare` and `predict` take it as an override (scoring).\n\n"
    "A key marked *per table* is the default of all tables, and may be set for one:\n"
    "`embedding.tables: {item: {columns: [item, history], modulus: 1000000}}`. A key marked *per\n"
    "optimizer* may be set again for the tables alone: `optimizer.embedding: {name: sgd, lr: "
    "0.1}`,\nand for one table: `embedding.tables: {item: {optimizer: {name: adam}}}`.\n";

static void print_values(const ConfigKey *key) {
    static const char *const fixed[] = {[KEY_ID] = "64-bit integer",
                                        [KEY_PAIR] = "two numbers",
                                        [KEY_BOOL] = "`true`, `false`",
                                        [KEY_TRISTATE] = "`auto`, `true`, `false`",
                                        [KEY_TEXT] = "text",
                                        [KEY_NAMES] = "names",
                                        [KEY_VALUES] = "text",
                                        [KEY_WIDTHS] = "list of widths",
                                        [KEY_ROWS] = "rows",
                                        [KEY_INTERVAL] = "interval",
                                        [KEY_DURATION] = "time",
                                        [KEY_ATTENDED] = "map of columns",
                                        [KEY_BAG_SEPARATOR] = "text"};
    if (key->choices) {
        Names choices = value_choices(key);
        names_remove(&choices, "");
        for (int i = 0; i < choices.count; i++) {
            printf("%s`%s`", i ? ", " : "", choices.items[i]);
        }
    } else if (fixed[key->kind]) {
        printf("%s", fixed[key->kind]);
    } else if (key->least < -1e9) {
        printf("number");
    } else if (key->most >= 1e9) {
        printf("%.10g or more", key->least);
    } else {
        printf("%.10g to %.10g", key->least, key->most);
    }
}

static void print_key(const ConfigKey *key) {
    static const char *const changes[] = {"", "resume", "scoring", "resume, scoring"};
    if (key->flags & KEY_TABLE_ONLY) {
        printf("| `embedding.tables.NAME%s` | ", strchr(key->name, '.'));
    } else {
        printf("| `%s`%s | ", key->name,
               key->flags & KEY_TABLE       ? " *per table*"
               : key->flags & KEY_OPTIMIZER ? " *per optimizer*"
                                            : "");
    }
    print_values(key);
    printf(" | %s", key->initial ? "`" : "");
    for (const char *c = key->initial; c && *c; c++) {
        printf("%s%c", *c == '|' ? "\\" : "", *c);
    }
    printf("%s | %s | %s |\n", key->initial ? "`" : "",
           changes[key->flags & (KEY_RESUME | KEY_SCORING)], key->help);
}

void keys_print_reference(void) {
    printf("%s", introduction);
    for (const ConfigKey *key = config_keys; key < config_keys + config_key_count; key++) {
        int section = (int)strcspn(key->name, ".");
        if (key == config_keys || strncmp(key->name, key[-1].name, (size_t)section + 1) != 0) {
            printf("\n## %.*s\n\n| Key | Values | Default | May change | Meaning |\n"
                   "|---|---|---|---|---|\n",
                   section, key->name);
        }
        print_key(key);
    }
}
