#include "app/cli/manual.h"

#include "app/cli/help.h"
#include "app/config/keys.h"

// Prints lines of plain text as roff. Empty lines end paragraphs, indented lines keep their breaks,
// and what stands between backquotes is bold.
static void print_text(const char *text) {
    bool bold = false;
    for (const char *c = text; *c; c++) {
        if (c == text || c[-1] == '\n') {
            printf("%s", *c == '\n' ? ".sp" : "\\&");
        }
        if (*c == '`') {
            bold = !bold;
            printf("%s", bold ? "\\fB" : "\\fR");
        } else if (*c == '\\' || *c == '-' || *c == '\'') {
            printf("%s", *c == '\\' ? "\\e" : *c == '-' ? "\\-" : "\\(aq");
        } else {
            putchar(*c);
        }
    }
    printf("%s", text_ends_with(text, "\n") ? "" : "\n");
}

// A paragraph that hangs from `term`.
static void print_entry(const char *term, const char *meaning) {
    printf(".TP\n");
    print_text(term);
    print_text(meaning);
}

static void print_description(const Command *command) {
    print_text(command->summary);
    if (command->details) {
        printf(".PP\n");
        print_text(command->details);
    }
    for (const Option *option = command->options; option && option->name; option++) {
        char letter[] = {'-', option->letter, ',', ' ', 0};
        print_entry(text_format("`%s%s` %s", option->letter ? letter : "", option->name,
                                option->value ? option->value : ""),
                    option->help);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): commands nest two deep
static void print_subcommands(const Command *command, const char *path) {
    for (const Command *const *sub = command->subcommands; sub && *sub; sub++) {
        char *name = text_format("%s %s", path, (*sub)->name);
        Text usage = {0};
        text_add(&usage, "`%s`", name);
        help_add_usage(&usage, *sub);
        printf(".SS %s\n", name);
        print_text(usage.chars);
        printf(".PP\n");
        print_description(*sub);
        print_subcommands(*sub, name);
    }
}

static void print_keys(void) {
    print_text("A config is a YAML file, or the name of a preset. KEY=VALUE on the command line "
               "overrides a key.\n`dlrm --keys` gives the range of each.");
    for (const ConfigKey *key = config_keys; key < config_keys + config_key_count; key++) {
        Text term = {0};
        bool of_table = key->flags & KEY_TABLE_ONLY;
        text_add(&term, "`%s%s`", of_table ? "embedding.tables.NAME" : "",
                 of_table ? strchr(key->name, '.') : key->name);
        if (key->choices) {
            Names choices = value_choices(key);
            names_remove(&choices, "");
            text_add(&term, ": %s", names_join(&choices, " | "));
        }
        if (key->initial) {
            text_add(&term, " (default %s)", key->initial);
        }
        print_entry(term.chars, key->help);
    }
}

void manual_print(const Command *program) {
    printf(".TH DLRM 1 \"\" \"dlrm %s\" \"User Commands\"\n.ad l\n.nh\n", DLRM_VERSION);
    printf(".SH NAME\ndlrm \\- train deep learning recommendation models\n.SH SYNOPSIS\n");
    print_text("[`mpirun -n` RANKS] `dlrm` COMMAND [ARGUMENT...]");
    printf(".SH DESCRIPTION\n");
    print_description(program);
    printf(".SH COMMANDS\n");
    print_subcommands(program, program->name);
    printf(".SH CONFIG\n");
    print_keys();
    printf(".SH FILES\n");
    print_entry("PREFIX/share/dlrm/configs", "The presets.");
    print_entry("PREFIX/share/doc/dlrm", "The full documentation.");
    printf(".SH SEE ALSO\n.BR mpirun (1)\n");
}
