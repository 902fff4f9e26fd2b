#include "app/cli/arguments.h"

#include "app/cli/help.h"
#include "runtime/base/files.h"

#include <errno.h>
#include <stdlib.h>

__attribute__((noreturn)) static void fail_usage(const Command *command, const char *path,
                                                 const char *cause) {
    Text usage = {0};
    help_add_usage(&usage, command);
    fail(EXIT_INPUT, "%s\nusage: %s%s", cause, path, usage.chars);
}

// Paths hold '=' too: partitioned logs (day=1/part.csv) and generated data (generated:rows=9).
static bool is_override(const char *word) {
    size_t key = strcspn(word, "=");
    if (!word[key] || file_exists(word)) {
        return false;
    }
    if (TEXT_ANY(text_starts_with, word, "output=", "tasks=", "embedding.tables.")) {
        return true;
    }
    return strcspn(word, "/:") > key && (strcspn(word, ".") < key || !strchr(word, '/'));
}

static const Option *find_option(const Command *command, const char *path, const char *word) {
    char *name = text_format("%.*s", (int)strcspn(word, "="), word);
    Names known = {0};
    for (const Option *option = command->options; option && option->name; option++) {
        if (strcmp(name, option->name) == 0 || (name[1] && name[1] == option->letter && !name[2])) {
            return option;
        }
        names_add(&known, option->name);
    }
    names_add(&known, "--help");
    if (command->takes_overrides && strchr(name, '.')) {
        fail_usage(command, path,
                   text_format("unknown option %s; a config key takes no dashes: %s=VALUE", name,
                               name + strspn(name, "-")));
    }
    fail_usage(
        command, path,
        text_format("unknown option %s; the nearest is %s", name, names_nearest(&known, name)));
}

// Returns the number of words that the option took.
static int take_option(Arguments *arguments, const char *path, int count, char **words) {
    const Command *command = arguments->command;
    const Option *option = find_option(command, path, words[0]);
    const char *equals = strchr(words[0], '=');
    bool takes_next = option->value && !equals;
    const char *value = equals ? equals + 1 : takes_next && count > 1 ? words[1] : "";
    if (!option->repeats && arguments_has(arguments, option->name)) {
        fail_usage(command, path, text_format("%s is given twice", option->name));
    }
    if (option->value ? !*value : equals != NULL) {
        fail_usage(
            command, path,
            text_format("%s %s value", option->name, option->value ? "needs a" : "takes no"));
    }
    names_add(&arguments->options, option->name);
    names_add(&arguments->values, value);
    return 1 + takes_next;
}

static void check_complete(const Arguments *arguments, const char *path) {
    const Command *command = arguments->command;
    if (arguments->operands.count < command->min_operands) {
        fail_usage(command, path, "an argument is missing");
    }
    if (command->max_operands >= 0 && arguments->operands.count > command->max_operands) {
        const char *extra = arguments->operands.items[command->max_operands];
        fail_usage(command, path,
                   text_format("unexpected argument '%s'%s", extra,
                               command->takes_overrides
                                   ? "; write KEY=VALUE without spaces, and quote lists and globs"
                                   : ""));
    }
    for (const Option *option = command->options; option && option->name; option++) {
        if (option->required && !arguments_has(arguments, option->name)) {
            fail_usage(command, path, text_format("%s is required", option->name));
        }
    }
}

Arguments arguments_parse(const Command *command, const char *path, int count, char **words) {
    Arguments arguments = {.command = command};
    bool only_operands = false;
    for (int i = 0; i < count; i++) {
        const char *word = words[i];
        if (!only_operands && strcmp(word, "--") == 0) {
            only_operands = true;
        } else if (!only_operands && word[0] == '-' && word[1]) {
            i += take_option(&arguments, path, count - i, words + i) - 1;
        } else if (!only_operands && command->takes_overrides && is_override(word)) {
            names_add(&arguments.overrides, word);
        } else {
            names_add(&arguments.operands, word);
        }
    }
    check_complete(&arguments, path);
    return arguments;
}

bool arguments_has(const Arguments *arguments, const char *option) {
    return names_find(&arguments->options, option) >= 0;
}

const char *arguments_text(const Arguments *arguments, const char *option, const char *otherwise) {
    int at = names_find(&arguments->options, option);
    return at < 0 ? otherwise : arguments->values.items[at];
}

Names arguments_all(const Arguments *arguments, const char *option) {
    Names values = {0};
    for (int i = 0; i < arguments->options.count; i++) {
        if (text_equals(arguments->options.items[i], option)) {
            names_add(&values, arguments->values.items[i]);
        }
    }
    return values;
}

int64_t arguments_integer(const Arguments *arguments, const char *option, int64_t otherwise,
                          int64_t least, int64_t most) {
    const char *text = arguments_text(arguments, option, NULL);
    if (!text) {
        return otherwise;
    }
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (*end || errno || value < least || value > most) {
        fail(EXIT_INPUT, "%s: expected a whole number from %lld to %lld, not '%s'", option,
             (long long)least, (long long)most, text);
    }
    return value;
}

const char *arguments_choice(const Arguments *arguments, const char *option, const char *otherwise,
                             Names choices) {
    const char *text = arguments_text(arguments, option, otherwise);
    if (names_find(&choices, text) < 0) {
        fail(EXIT_INPUT, "%s: expected one of %s, not '%s'", option, names_join(&choices, ", "),
             text);
    }
    return text;
}
