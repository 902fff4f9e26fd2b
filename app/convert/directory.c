#include "app/convert/convert.h"
#include "app/inputs/conversion.h"
#include "app/outputs/replace.h"
#include "data/hdf5/data_file.h"
#include "runtime/base/log.h"
#include "runtime/base/name_map.h"
#include "runtime/base/partial.h"

// day_0.tsv.gz gives day_0.h5. With `whole`, the name spells out the path.
static char *output_in(const char *directory, const char *input, bool whole) {
    static const char *const endings[] = {".gz",  ".zst",   ".zstd",    ".csv",     ".tsv",
                                          ".txt", ".bin",   ".parquet", ".snappy",  "_dense.npy",
                                          ".npz", ".h5",    ".hdf5",    ".feather", ".arrow",
                                          ".orc", ".jsonl", ".ndjson",  ".json"};
    char *name = text_copy(strcmp(input, "-") == 0 ? "stdin"
                           : whole                 ? input + strspn(input, "./")
                                                   : file_name_of(input));
    for (int i = 0; !whole && i < COUNT_OF(endings); i++) {
        if (text_ends_with(name, endings[i]) && strlen(name) > strlen(endings[i])) {
            name[strlen(name) - strlen(endings[i])] = '\0';
        }
    }
    for (char *slash; (slash = strchr(name, '/'));) {
        *slash = '_';
    }
    return text_format("%s%s%s.h5", directory, text_ends_with(directory, "/") ? "" : "/", name);
}

// Returns the index of an input whose name is taken, or -1.
static int name_outputs(const ConvertRequest *request, bool whole, Names *outputs) {
    NameMap taken = {0};
    int twice = -1;
    names_free(outputs);
    for (int i = 0; i < request->inputs.count; i++) {
        AUTO_FREE char *path = output_in(request->output, request->inputs.items[i], whole);
        twice = name_map_enter(&taken, path, i) != i && twice < 0 ? i : twice;
        names_add(outputs, path);
    }
    return twice;
}

// The output directory may lie within an input, and then holds what an earlier job made of it.
static void drop_earlier_outputs(ConvertRequest *request) {
    NameMap names = {0};
    Names *inputs = &request->inputs, kept = {0};
    bool *is_product = NEW(bool, inputs->count);
    for (int i = 0; i < inputs->count; i++) {
        AUTO_FREE char *directory = file_directory_of(inputs->items[i]);
        AUTO(stamp_free)
        Stamp stamp = file_is_same(directory, request->output) ? data_file_stamp(inputs->items[i])
                                                               : (Stamp){0};
        is_product[i] = stamp.origin != NULL;
        for (int whole = 0; whole < 2 && !is_product[i]; whole++) {
            AUTO_FREE char *path = output_in(request->output, inputs->items[i], whole);
            name_map_enter(&names, file_name_of(path), i);
        }
    }
    for (int i = 0; i < inputs->count; i++) {
        if (!is_product[i] || name_map_find(&names, file_name_of(inputs->items[i])) < 0) {
            names_add(&kept, inputs->items[i]);
        }
    }
    names_free(inputs);
    *inputs = kept;
}

static bool is_among(const char *name, const void *names) {
    return name_map_find(names, name) >= 0;
}

// As when each month's directory has a part-0.csv. An input that has moved is no other.
static void refuse_output_of_other_input(const char *input, const char *output) {
    char *earlier = conversion_input_of(output);
    if (earlier && file_exists(earlier) && !file_is_same(earlier, input)) {
        fail(EXIT_INPUT,
             "%s: this was made from %s, and would be replaced by the rows of %s; choose another "
             "directory, or remove it",
             output, earlier, input);
    }
}

static void warn_of_other_data(const char *directory, const NameMap *outputs) {
    Names entries = file_list(directory);
    int count = 0, first = 0;
    for (int i = entries.count - 1; i >= 0; i--) {
        if (text_ends_with(entries.items[i], ".h5") &&
            !is_among(file_name_of(entries.items[i]), outputs)) {
            count++;
            first = i;
        }
    }
    if (count > 0) {
        log_warning("%s also holds data that this command did not write, and that training on it "
                    "would read: %s%s",
                    directory, file_name_of(entries.items[first]), count > 1 ? " and more" : "");
    }
}

int64_t convert_to_directory(ConvertRequest *request) {
    Names outputs = {0};
    drop_earlier_outputs(request);
    int twice =
        name_outputs(request, false, &outputs) < 0 ? -1 : name_outputs(request, true, &outputs);
    if (twice >= 0) {
        fail(EXIT_INPUT, "%s: this input is given twice", request->inputs.items[twice]);
    }
    REQUIRE(outputs.count == request->inputs.count);
    InputIds inputs = input_ids_of(&request->inputs);
    NameMap names = {0};
    for (int i = 0; i < outputs.count; i++) {
        char *target = output_check(outputs.items[i], &output_data_file, &inputs);
        refuse_output_of_other_input(request->inputs.items[i], target);
        name_map_enter(&names, file_name_of(outputs.items[i]), i);
        memory_free(outputs.items[i]);
        outputs.items[i] = target;
    }
    if (request->comm->rank == 0) {
        partial_sweep(request->output, is_among, &names);
    }
    comm_barrier(request->comm);
    int64_t rows = conversion_run(request->comm, &request->inputs, &outputs, &request->spec, true);
    if (request->comm->rank == 0) {
        warn_of_other_data(request->output, &names);
    }
    return rows;
}
