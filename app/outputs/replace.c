#include "app/outputs/replace.h"

#include "app/outputs/run_files.h"
#include "data/hdf5/data_file.h"
#include "data/import/numpy.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

InputIds input_ids_of(const Names *paths) {
    enum { MOST_IN_A_SET = 3 };
    InputIds inputs = {.ids = NEW(FileId, paths->count * (1 + MOST_IN_A_SET))};
    for (int i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        AUTO(names_free) Names set = numpy_set_of(path);
        inputs.ids[inputs.count++] = file_id(strcmp(path, "-") == 0 ? "/dev/stdin" : path);
        for (int member = 0; member < set.count; member++) {
            inputs.ids[inputs.count++] = file_id(set.items[member]);
        }
    }
    qsort(inputs.ids, (size_t)inputs.count, sizeof(FileId), file_id_compare);
    return inputs;
}

static bool is_input(const InputIds *inputs, const char *path) {
    FileId id = file_id(path);
    return inputs->count > 0 &&
           bsearch(&id, inputs->ids, (size_t)inputs->count, sizeof id, file_id_compare);
}

static bool is_data_file(const char *path, UNUSED const void *context) {
    file_close(file_open_input(path)); // so that a missing permission is named
    Stamp stamp = data_file_stamp(path);
    stamp_free(&stamp);
    return stamp.is_ours;
}

const OutputKind output_data_file = {.name = "a whole data file", .recognise = is_data_file};

static void check_replacing(const char *path, const OutputKind *kind, const InputIds *inputs) {
    struct stat status;
    if (stat(path, &status) != 0) {
        return;
    }
    if (is_input(inputs, path)) {
        fail(EXIT_INPUT, "%s: the output is one of the inputs; give it another name", path);
    }
    if (!S_ISREG(status.st_mode) || (status.st_size > 0 && !kind->recognise(path, kind->context))) {
        fail(EXIT_INPUT,
             "%s: this is not %s that dlrm wrote, so it will not be replaced; choose another "
             "name, or move it away",
             path, kind->name);
    }
}

char *output_check(const char *path, const OutputKind *kind, const InputIds *inputs) {
    if (text_ends_with(path, "/") || file_is_directory(path)) {
        fail(EXIT_INPUT, "%s: this is a directory, and the output is a file", path);
    }
    char *link = file_link_target(path), *target = link ? file_real_path(path) : text_copy(path);
    if (!target) {
        fail(EXIT_INPUT, "%s: this links to %s, which is not there", path, link);
    }

    check_replacing(path, kind, inputs);
    if (run_files_include(target)) {
        fail(EXIT_INPUT, "%s: this name belongs to a run or its checkpoint; choose another", path);
    }
    return target;
}
