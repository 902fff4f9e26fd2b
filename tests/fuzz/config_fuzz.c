// Any text is refused as bad input, or is a config that reads back as it was written. Comments of
// the form "#= KEY=VALUE" serve as overrides.
#include "app/config/config.h"
#include "runtime/base/fail.h"
#include "runtime/base/memory.h"
#include "tests/fuzz/target.h"

#include <string.h>

typedef struct ConfigCase {
    const char *text;
    size_t length;
    Names overrides;
    YamlNode *root;
    Config *config;
} ConfigCase;

static void load(void *context) {
    ConfigCase *given = context;
    given->root = document_parse(given->text, given->length, "config.yaml");
    given->config = config_from_node(given->root, &given->overrides);
}

static void check_round_trip(const Config *config) {
    Text written = {0};
    config_write(config, &written, 0);
    ConfigCase again = {.text = written.chars, .length = written.length};
    load(&again);
    REQUIRE(config_differences(config, again.config).count == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    AUTO_SCOPE;
    ConfigCase given = {.text = (const char *)bytes, .length = count};
    char *copy = text_format("%.*s", (int)count, given.text);
    for (char *rest = copy; rest;) {
        const char *line = strsep(&rest, "\n");
        if (text_starts_with(line, "#= ")) {
            names_add(&given.overrides, line + strlen("#= "));
        }
    }
    if (target_accepts(load, &given)) {
        check_round_trip(given.config);
    }
    return 0;
}
