#include "app/export/directory.h"

#include "app/export/safetensors.h"
#include "app/load/delta.h"
#include "app/outputs/replace.h"
#include "app/outputs/run_files.h"
#include "runtime/base/cleanup.h"
#include "runtime/base/log.h"

#include <unistd.h>

static bool is_description(const char *path, const void *format) {
    Text start = file_read_start(path, 1 << 16);
    return strstr(start.chars, text_format("\"%s\"", (const char *)format)) != NULL;
}

typedef struct DirectoryKind {
    const char *name, *weights_file, *description_file;
    OutputKind weights, description;
} DirectoryKind;

static const DirectoryKind export_kind = {
    .name = "an export",
    .weights_file = "model.safetensors",
    .description_file = "model.json",
    .weights = {"the weights of an export", tensor_file_begins_with, "ids"},
    .description = {"the description of an export", is_description, EXPORT_FORMAT}};

static const DirectoryKind delta_kind = {
    .name = "a delta",
    .weights_file = "delta.safetensors",
    .description_file = "delta.json",
    .weights = {"the weights of a delta", tensor_file_begins_with, "evicted"},
    .description = {"the description of a delta", is_description, DELTA_FORMAT}};

// An export in a checkpoint's directory could not be loaded, and would keep that from being pruned.
static bool belongs_to_a_run(const char *path) {
    char *real = file_real_path(path);
    const char *plain = real ? real : file_without_end_slashes(path);
    return run_files_include(plain) || run_files_mark_a_checkpoint(plain);
}

static void check_place(const ExportRequest *request) {
    const char *path = request->directory;
    const DirectoryKind *kind = request->since ? &delta_kind : &export_kind;
    const DirectoryKind *other = request->since ? &export_kind : &delta_kind;
    if (!file_is_absent(path) && !file_is_directory(path)) {
        fail(EXIT_INPUT, "%s: not a directory; %s is a directory of two files", path, kind->name);
    } else if (belongs_to_a_run(path)) {
        fail(EXIT_INPUT, "%s: this name belongs to a run or its checkpoint; choose another", path);
    } else if (request->since && file_is_same(path, request->since)) {
        fail(EXIT_INPUT, "%s: this is the base, and a delta needs a directory of its own", path);
    } else if (!file_is_absent_in(path, other->weights_file) ||
               !file_is_absent_in(path, other->description_file)) {
        fail(EXIT_INPUT, "%s: this holds %s, and %s needs a directory of its own", path,
             other->name, kind->name);
    }
}

// The deltas that are applied. An export that is read may be replaced.
static InputIds inputs_of(const ExportRequest *request) {
    Names paths = {0};
    for (int i = 0; i < request->deltas.count; i++) {
        names_add(&paths, text_format("%s/%s", request->deltas.items[i], delta_kind.weights_file));
    }
    return input_ids_of(&paths);
}

static Claim *claim_directory(const char *path) {
    return claim_take(text_format("%s/.model.lock", path), path);
}

// Where a file waits while it is replaced.
static char *earlier_name(const char *path) {
    return text_format("%s/.%s.earlier", file_directory_of(path), file_name_of(path));
}

// The two files of a directory.
typedef struct FilePair {
    const char *weights, *description;
} FilePair;

static void remove_earlier(const FilePair *files) {
    unlink(earlier_name(files->description));
    unlink(earlier_name(files->weights));
}

// Undoes a replacement that did not get as far as the new description.
static void bring_back_earlier(void *context) {
    const FilePair *files = context;
    char *weights = earlier_name(files->weights);
    if (!file_exists(files->description) &&
        (!file_exists(weights) || rename(weights, files->weights) == 0)) {
        rename(earlier_name(files->description), files->description);
    }
}

void export_directory_restore(const char *path) {
    AUTO_SCOPE;
    FilePair files = {.weights = text_format("%s/%s", path, export_kind.weights_file),
                      .description = text_format("%s/%s", path, export_kind.description_file)};
    if (file_exists(earlier_name(files.description))) {
        Claim *claim = claim_directory(path);
        bring_back_earlier(&files);
        claim_release(claim);
    }
}

ExportDirectory export_directory_begin(const ExportRequest *request) {
    const char *path = request->directory;
    const DirectoryKind *kind = request->since ? &delta_kind : &export_kind;
    check_place(request);
    bool is_new = file_is_absent(path);
    InputIds inputs = inputs_of(request);
    char *weights =
        output_check(text_format("%s/%s", path, kind->weights_file), &kind->weights, &inputs);
    ExportDirectory directory = {
        .path = path,
        .is_delta = request->since,
        .description = output_check(text_format("%s/%s", path, kind->description_file),
                                    &kind->description, &inputs)};
    file_make_directory(path);
    if (is_new) {
        cleanup_add(path, CLEANUP_IF_EMPTY);
    }
    directory.claim = claim_directory(path);
    partial_sweep_one(weights);
    partial_sweep_one(directory.description);
    remove_earlier(&(FilePair){.weights = weights, .description = directory.description});
    directory.weights = partial_file(weights);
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

static void set_aside(const char *path) {
    if (!file_is_absent(path)) {
        file_rename(path, earlier_name(path));
    }
}

// The old description goes first and the new one comes last, so that neither ever stands beside
// another model's weights.
void export_directory_commit(ExportDirectory *directory, const char *description) {
    Partial json = partial_file(directory->description);
    file_write_at(json.descriptor, json.target, description, strlen(description), 0);
    file_sync(directory->weights.path);
    file_sync(json.path);
    if (!directory->is_delta) {
        remove_stale_onnx(directory->path);
    }
    FilePair files = {.weights = text_copy(directory->weights.target),
                      .description = directory->description};
    cleanup_hold_off();
    fail_push(bring_back_earlier, &files);
    set_aside(files.description);
    set_aside(files.weights);
    partial_commit(&directory->weights);
    partial_commit(&json);
    remove_earlier(&files);
    fail_pop();
    fail_pop();
    claim_release(directory->claim);
    cleanup_cancel(directory->path);
}
