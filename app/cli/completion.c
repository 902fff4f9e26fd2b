#include "app/cli/manual.h"

#include "app/config/keys.h"
#include "runtime/base/files.h"

// Bash splits KEY=VALUE at the equals sign, so the word is taken from the line itself.
static const char opening[] =
    "# Bash completion for dlrm: the output of `dlrm --completion`.\n"
    "_dlrm() {\n"
    "    local line=${COMP_LINE:0:COMP_POINT} words= keys= presets=\n"
    "    local word=${line##*[[:space:]]} command=\"${COMP_WORDS[*]:1:COMP_CWORD-1} \"\n";

static const char closing[] =
    "    [[ $word == -* ]] || words=${words%%--*}\n"
    "    [[ -n $word ]] || keys=\n"
    "    mapfile -t COMPREPLY < <(compgen -W \"$words $keys $presets\" -- \"${word#*=}\")\n"
    "    if [[ -n $keys$presets && ${COMPREPLY[*]} ]]; then\n"
    "        mapfile -t -O \"${#COMPREPLY[@]}\" COMPREPLY < <(compgen -f -- \"$word\")\n"
    "        compopt -o filenames 2>/dev/null\n"
    "    fi\n"
    "    [[ ${COMPREPLY[*]} != *= ]] || compopt -o nospace +o filenames 2>/dev/null\n"
    "}\n"
    "complete -o default -F _dlrm dlrm\n";

static void print_presets(void) {
    char *directory = file_installed("configs");
    Names presets = file_exists(directory) ? file_list(directory) : (Names){0};
    printf("    local all_presets='");
    for (int i = 0; i < presets.count; i++) {
        const char *file = file_name_of(presets.items[i]);
        printf(" %.*s", (int)strcspn(file, "."), file);
    }
    printf("'\n");
}

static void print_keys(void) {
    printf("    local all_keys='");
    for (const ConfigKey *key = config_keys; key < config_keys + config_key_count; key++) {
        if (!(key->flags & KEY_TABLE_ONLY)) {
            printf(" %s=", key->name);
        }
    }
    printf("'\n");
}

// The patterns of a `case`, in which a subcommand comes before its command.
// NOLINTNEXTLINE(misc-no-recursion): commands nest two deep
static void print_command(const Command *command, const char *path) {
    for (const Command *const *sub = command->subcommands; sub && *sub; sub++) {
        print_command(*sub, text_format("%s%s ", path, (*sub)->name));
    }
    printf("    '%s'*) words='", path);
    for (const Command *const *sub = command->subcommands; sub && *sub; sub++) {
        printf("%s ", (*sub)->name);
    }
    for (const Option *option = command->options; option && option->name; option++) {
        printf("%s ", option->name);
    }
    printf("--help'%s ;;\n", command->takes_overrides ? " keys=$all_keys" : "");
}

static void print_values(void) {
    printf("    [[ $word != *=* ]] || words= keys= presets=\n    case $word in\n");
    for (const ConfigKey *key = config_keys; key < config_keys + config_key_count; key++) {
        if (key->choices || key->kind == KEY_BOOL) {
            printf("    %s=*) words='", key->name);
            for (const char *c = key->choices ? key->choices : "true|false"; *c; c++) {
                putchar(*c == '|' ? ' ' : *c);
            }
            printf("' ;;\n");
        }
    }
    printf("    esac\n");
}

void completion_print(const Command *program) {
    printf("%s", opening);
    print_presets();
    print_keys();
    printf("    case $command in\n");
    print_command(program, "");
    printf("    esac\n");
    for (const Command *const *sub = program->subcommands; *sub; sub++) {
        if ((*sub)->operands && text_starts_with((*sub)->operands, "CONFIG")) {
            printf("    [[ $command != '%s ' ]] || presets=$all_presets keys=\n", (*sub)->name);
        }
    }
    print_values();
    printf("%s", closing);
}
