// The table of keys. Parsing, checking, writing, the comparison on a resume and the reference in
// docs/config.md all come from it.
#pragma once

#include "app/config/config.h"

typedef enum KeyKind {
    KEY_INT,
    KEY_INT64,
    KEY_ID, // any 64 bits
    KEY_NUMBER,
    KEY_PAIR, // two numbers
    KEY_BOOL,
    KEY_CHOICE, // an enum whose values are the indices of `choices`
    KEY_TRISTATE,
    KEY_TEXT,
    KEY_NAMES,
    KEY_VALUES, // names, of which there is at least one; an only one is written as text
    KEY_WIDTHS,
    KEY_ROWS,
    KEY_INTERVAL,
    KEY_DURATION,
    KEY_CRITERION, // a choice, perhaps behind the name of a task
    KEY_ATTENDED,  // a map of columns, of which KEY.COLUMN sets one
    KEY_ID_FORMAT, // the field of these two is the whole ImportSpec
    KEY_BAG_SEPARATOR,
} KeyKind;

enum {
    KEY_RESUME = 1,     // may differ when a run is resumed
    KEY_SCORING = 2,    // may be overridden for a trained model
    KEY_IF_GIVEN = 4,   // is written only where it was given
    KEY_DERIVED = 8,    // without a default, its value follows from other keys
    KEY_OPTIMIZER = 16, // also of optimizer.embedding and each table; within OptimizerKeys
    KEY_TABLE = 32,     // also a key of each table; `offset` is within TableConfig
    KEY_TABLE_ONLY = 64,
    KEY_PATH = 128,       // a leading ~/ is the home directory
    KEY_TASK = 256,       // a key of each task alone; `offset` is within Task
    KEY_LABEL = 512,      // with that: `offset` is within LabelSpec
    KEY_ONLY_TASK = 1024, // says what is predicted, so `tasks` takes its place
};

typedef struct ConfigKey {
    const char *name; // dotted
    KeyKind kind;
    size_t offset;       // of its field, within Config unless the flags say otherwise
    const char *initial; // the default in YAML, or NULL for none
    const char *help;
    double least, most;
    const char *choices; // "a|b|c"; an empty one leaves a value of the enum out
    unsigned flags;
    unsigned optimizers; // bit k is set if OptimizerKind k uses it; 0 for all
} ConfigKey;

extern const ConfigKey config_keys[];
extern const int config_key_count;

// Prints docs/config.md.
void keys_print_reference(void);

// Refuses text that is too long, or that YAML cannot hold.
void value_check_text(const YamlNode *node, const char *text);

// Reads a node into the key's field, which may hold an earlier value.
void value_read(const ConfigKey *key, const YamlNode *node, void *field);
void value_write(const ConfigKey *key, const void *field, Text *text);
Names value_choices(const ConfigKey *key); // with the empty ones
