#include "app/export/directory.h"

#include "app/export/export.h"
#include "app/export/safetensors.h"
#include "app/outputs/replace.h"
#include "app/outputs/run_files.h"
#include "runtime/base/cleanup.h"
#include "runtime/base/log.h"

#include <unistd.h>

static bool is_description(const char *path, UNUSED const void *context) {
    Text start = file_read_start(path, 1 << 16);
    return strstr(start.chars, "\"" EXPORT_FORMAT "\"") != NULL;
}

static char *check_file(const char *directory, const char *name, const OutputKind *kind) {
    return output_check(text_format("%s/%s", directory, name), kind, &(InputIds){0});
}

ExportDirectory export_directory_begin(const char *path) {
    static const OutputKind weights = {.name = "the weights of an export",
                                       .recognise = tensor_file_is_export};
    static const OutputKind description = {.name = "the description of an export",
                                           .recognise = is_description};
    bool is_new = file_is_absent(path);
    if (!is_new && !file_is_directory(path)) {
        fail(EXIT_INPUT, "%s: not a directory; an export is a directory of two files", path);
    }
    if (is_new && run_files_include(path)) {
        fail(EXIT_INPUT, "%s: this name belongs to a run or its checkpoint; choose another", path);
    }
    char *lock = text_format("%s/.model.lock", path);
    char *weights_path = check_file(path, "model.safetensors", &weights);
    ExportDirectory directory = {.path = path,
                                 .description = check_file(path, "model.json", &description)};
    file_make_directory(path);
    if (is_new) {
        cleanup_add(path, CLEANUP_IF_EMPTY);
    }
    directory.claim = claim_take(lock, path);
    partial_sweep_one(weights_path);
    partial_sweep_one(directory.description);
    directory.weights = partial_file(weights_path);
    return directory;
}

// After its first field, the version, an ONNX model has the name of the program that made it.
static bool is_our_onnx(const char *path) {
    static const char producer[] = "\x12\x04"
                                   "dlrm";
    Text start = file_read_start(path, 2 + strlen(producer));
    return start.chars[0] == '\x08' && strcmp(start.chars + 2, producer) == 0;
}

// A graph with weights of its own file is small, and names that file for each of them.
static bool has_weights_in(const char *model, const char *data) {
    Text start = file_read_start(model, 16 << 20);
    const char *name = file_name_of(data);
    return memmem(start.chars, start.length, name, strlen(name)) != NULL;
}

static void remove_stale_onnx(const char *directory) {
    char *model = text_format("%s/model.onnx", directory), *data = text_format("%s.data", model);
    if (is_our_onnx(model)) {
        if (has_weights_in(model, data)) {
            unlink(data);
        }
        unlink(model);
        log_warning("removed %s, which held the earlier export; dlrm-onnx makes it anew", model);
    }
    Names entries = file_list(directory);
    for (int i = 0; i < entries.count; i++) {
        if (text_ends_with(entries.items[i], ".onnx")) {
            log_warning("%s stays, but it does not hold these weights", entries.items[i]);
        }
    }
}

// The old description goes first, so that it never stands beside another model's weights.
void export_directory_commit(ExportDirectory *directory, const char *description) {
    Partial json = partial_file(directory->description);
    file_write_at(json.descriptor, json.target, description, strlen(description), 0);
    file_sync(directory->weights.path);
    file_sync(json.path);
    remove_stale_onnx(directory->path);
    unlink(directory->description);
    partial_commit(&directory->weights);
    partial_commit(&json);
    claim_release(directory->claim);
    cleanup_cancel(directory->path);
}
