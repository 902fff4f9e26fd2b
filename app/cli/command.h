// A command's description, from which its parsing, --help, the man page and completion all come.
#pragma once

#include "runtime/base/names.h"
#include "runtime/ranks/comm.h"

typedef struct Command Command;

typedef struct Option {
    const char *name;  // "--output"
    char letter;       // 'o', or 0
    const char *value; // "FILE", or NULL for a switch
    bool required;
    const char *help;
    bool repeats; // it may be given several times
} Option;

typedef struct Arguments {
    const Command *command;
    const Comm *comm; // the ranks that run it
    Names operands;
    Names overrides; // each KEY=VALUE
    Names options, values;
} Arguments;

struct Command {
    const char *name;
    const char *operands;           // for the usage line: "MODEL DATA..."
    const char *summary;            // one line
    const char *details;            // paragraphs for --help, or NULL
    const Option *options;          // ended by {0}, or NULL
    int min_operands, max_operands; // -1: no limit
    bool takes_overrides;
    bool collective; // every rank runs it; else rank 0 alone does, with the others waiting
    ExitStatus (*run)(const Arguments *arguments);
    const Command *const *subcommands; // ended by NULL; in place of `run`
};

// Options by their long name. A value that is not a whole number in range is bad usage.
bool arguments_has(const Arguments *arguments, const char *option);
const char *arguments_text(const Arguments *arguments, const char *option, const char *otherwise);
Names arguments_all(const Arguments *arguments, const char *option); // its values, in order
int64_t arguments_integer(const Arguments *arguments, const char *option, int64_t otherwise,
                          int64_t least, int64_t most);

const char *arguments_choice(const Arguments *arguments, const char *option, const char *otherwise,
                             Names choices);
