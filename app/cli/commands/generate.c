#include "app/cli/commands/commands.h"

#include "app/outputs/replace.h"
#include "data/write/generated.h"
#include "runtime/base/json.h"
#include "runtime/base/partial.h"

static ExitStatus run(const Arguments *arguments) {
    const char *path = arguments_text(arguments, "--output", NULL);
    const char *like =
        arguments_choice(arguments, "--like", generator_profiles[0], names_of(generator_profiles));
    long long rows = arguments_integer(arguments, "--rows", 0, 1, 10000000000000);
    long long seed = arguments_integer(arguments, "--seed", 0, 0, INT64_MAX);
    char *target = path ? output_check(path, &output_data_file, &(InputIds){0}) : NULL;
    if (target) {
        partial_sweep_one(target);
    }
    char *name = text_format("generated:%s,rows=%lld,seed=%lld", like, rows, seed);
    Source *generator = generator_open(name);
    GeneratedFile result = target ? generator_write(generator, target) : generator_score(generator);

    json_print(JSON_MAP({"like", json_text(like)}, {"rows", json_integer(rows)},
                        {"seed", json_integer(seed)},
                        {"click_rate", json_number((double)result.clicks / (double)rows)},
                        {"best_auc", json_number(result.best_auc)}));
    return EXIT_DONE;
}

static const Option options[] = {
    {"--output", 'o', "OUT.h5", false,
     "the data file to write; without it, only the figures are printed"},
    {"--rows", 0, "N", true, "the number of rows"},
    {"--like", 0, "PROFILE", false,
     "criteo-kaggle (the default), criteo-terabyte, criteo-multihot, criteo-kaggle-tail or "
     "criteo-terabyte-tail"},
    {"--seed", 0, "S", false, "picks the rows; the hidden model stays the same (default 0)"},
    {0},
};

const Command command_generate = {
    .name = "generate",
    .operands = "",
    .summary = "Write synthetic click data, and print the best AUC possible on it",
    .details =
        "The rows have Criteo's shape, skewed ids, and labels from a hidden model with "
        "interactions between columns. In the profiles that end in -tail every id counts, and in "
        "the others only the most frequent. Files of one profile and different seeds belong "
        "together, as training and test data.\n\n"
        "Wherever a data file is expected, generated:PROFILE,rows=N,seed=S gives the same "
        "rows without a file.",
    .options = options,
    .run = run,
};
