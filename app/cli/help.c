#include "app/cli/help.h"

static void add_option(Text *text, const Option *option, bool both_names) {
    if (option->letter) {
        text_add(text, "-%c%s", option->letter, both_names ? ", " : "");
    }
    text_add(text, "%s", both_names || !option->letter ? option->name : "");
    if (option->value) {
        text_add(text, " %s", option->value);
    }
}

void help_add_usage(Text *text, const Command *command) {
    const char *operands = command->subcommands ? "COMMAND ..." : "";
    operands = command->operands ? command->operands : operands;
    text_add(text, "%s%s", *operands ? " " : "", operands);
    for (const Option *option = command->options; option && option->name; option++) {
        text_add(text, "%s", option->required ? " " : " [");
        add_option(text, option, false);
        text_add(text, "%s", option->required ? "" : "]");
    }
    text_add(text, "%s", command->takes_overrides ? " [KEY=VALUE...]" : "");
}

void help_print(const Command *command, const char *path) {
    Text usage = {0};
    help_add_usage(&usage, command);
    printf("Usage: %s%s\n\n%s\n", path, usage.chars, command->summary);
    printf("%s", command->subcommands ? "\nCommands:\n" : "");
    for (const Command *const *sub = command->subcommands; sub && *sub; sub++) {
        printf("  %-10s %s\n", (*sub)->name, (*sub)->summary);
    }
    printf("%s", command->options ? "\nOptions:\n" : "");
    for (const Option *option = command->options; option && option->name; option++) {
        Text names = {0};
        add_option(&names, option, true);
        printf("  %-22s %s\n", names.chars, option->help);
    }
    if (command->details) {
        printf("\n%s%s", command->details, text_ends_with(command->details, "\n") ? "" : "\n");
    }
    if (command->takes_overrides) {
        printf("\nKEY=VALUE overrides a key of the config, as in train.device=cpu. The value is "
               "YAML.\n`dlrm --keys` lists the keys.\n");
    }
}
