#include "app/inputs/conversion.h"

#include "data/hdf5/data_file.h"
#include "data/import/agreement.h"
#include "data/import/format.h"
#include "data/import/input.h"
#include "data/import/join.h"
#include "data/import/numpy.h"
#include "runtime/base/files.h"
#include "runtime/base/log.h"
#include "runtime/base/name_map.h"
#include "runtime/base/parallel.h"
#include "runtime/base/random.h"

#include <omp.h>
#include <sys/stat.h>

enum { MOST_AT_ONCE = 32, MOST_HELPERS = 3 }; // each Arrow helper is a Python

typedef struct ConversionWork {
    const Names *inputs, *outputs;
    const ImportSpec *spec;
    Names origins; // empty if outputs are not stamped
} ConversionWork;

// The ctime counts too, since a program can set the mtime back.
static uint64_t add_state(uint64_t state, const char *path) {
    struct stat status = {0};
    stat(path, &status);
    int64_t numbers[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                         status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    for (int i = 0; i < COUNT_OF(numbers); i++) {
        state = hash_pair(state, (uint64_t)numbers[i]);
    }
    return state;
}

uint64_t conversion_state_of(const char *path) {
    if (format_is_stream(path)) {
        return 0;
    }
    char *absolute = file_real_path(path);
    Names set = format_detect(path) == FORMAT_HDF5 ? hdf5_linked_files(path) : numpy_set_of(path);
    uint64_t state = add_state(random_seed_for(0, absolute ? absolute : path), path);
    for (int i = 0; i < set.count; i++) {
        state = add_state(state, set.items[i]);
    }
    return state;
}

// A hash of the input's state and of the spec; then a space and the path, if the input is a file.
static char *origin_of(const char *input, uint64_t spec_key) {
    char *path = format_is_stream(input) ? NULL : file_real_path(input);
    return text_format("%016llx%s%s",
                       (unsigned long long)hash_pair(spec_key, conversion_state_of(input)),
                       path ? " " : "", path ? path : "");
}

char *conversion_input_of(const char *output) {
    Stamp stamp = data_file_stamp(output);
    const char *space = stamp.origin ? strchr(stamp.origin, ' ') : NULL;
    return space ? text_copy(space + 1) : NULL;
}

static bool is_done(const ConversionWork *work, int file) {
    Stamp stamp = data_file_stamp(work->outputs->items[file]);
    return stamp.origin && strcmp(stamp.origin, work->origins.items[file]) == 0;
}

typedef struct FileConversion {
    const ConversionWork *work;
    const int *files;
    int threads; // for each
} FileConversion;

static void convert_file(void *context, int64_t i) {
    const FileConversion *conversion = context;
    const ConversionWork *work = conversion->work;
    int file = conversion->files[i];
    input_convert(work->inputs->items[file], work->outputs->items[file], work->spec,
                  work->origins.count ? work->origins.items[file] : NULL, conversion->threads);
}

// Compressed files unpack on one thread each, so the threads are spread over files first.
static void convert_files(const ConversionWork *work, const int *files, int count) {
    int threads = omp_get_max_threads(), at_once = MAX(MIN(MIN(count, threads), MOST_AT_ONCE), 1);
    if (count > 0 && format_detect(work->inputs->items[files[0]]) == FORMAT_ARROW) {
        at_once = MIN(at_once, MOST_HELPERS);
    }
    parallel_for(count, at_once, convert_file,
                 &(FileConversion){
                     .work = work, .files = files, .threads = (int)divide_up(threads, at_once)});
}

// Rank 0 says what is left to do, so that all agree, and takes the streams, which only it can read.
// Every rank converts its own frame.
static void convert_over_world(const Comm *comm, const ConversionWork *work) {
    int total = work->inputs->count, left = 0, count = 0;
    bool *done = NEW(bool, total);
    for (int i = 0; comm->rank == 0 && work->origins.count && i < total; i++) {
        done[i] = !format_is_stream(work->inputs->items[i]) && is_done(work, i);
    }
    comm_broadcast(comm, done, (size_t)total * sizeof(bool));
    int *mine = NEW(int, total);
    for (int i = 0; i < total; i++) {
        const char *input = work->inputs->items[i];
        int rank = format_is_frame(input)    ? comm->rank
                   : format_is_stream(input) ? 0
                                             : left % comm->size;
        mine[count] = i;
        count += !done[i] && rank == comm->rank;
        left += !done[i];
    }
    if (left > 0 && left < total) {
        log_info("%d of %d files are converted already", total - left, total);
    }
    convert_files(work, mine, count);
}

// Where hosts do not share the directory, each makes what it lacks.
static void convert_within_host(const Comm *comm, const ConversionWork *work) {
    int *mine = NEW(int, work->inputs->count), count = 0;
    for (int i = comm->host_rank; i < work->inputs->count; i += comm->host_size) {
        const char *input = work->inputs->items[i];
        mine[count] = i;
        count += !format_is_stream(input) && !file_exists(work->outputs->items[i]);
    }
    convert_files(work, mine, count);
}

static int64_t report(const Comm *comm, const Names *outputs) {
    int64_t rows = 0;
    AUTO(name_map_free) NameMap said = {0};
    for (int i = 0; comm->rank == 0 && i < outputs->count; i++) {
        Stamp stamp = data_file_stamp(outputs->items[i]);
        for (int n = 0; n < stamp.notes.count; n++) {
            if (name_map_enter(&said, stamp.notes.items[n], i) == i) {
                log_warning("%s", stamp.notes.items[n]);
            }
        }
        rows += stamp.rows;
    }
    return comm_sum(comm, rows);
}

int64_t conversion_run(const Comm *comm, const Names *inputs, const Names *outputs,
                       const ImportSpec *spec, bool stamped) {
    ConversionWork work = {.inputs = inputs, .outputs = outputs, .spec = spec};
    uint64_t key = import_spec_key(spec);
    for (int i = 0; stamped && i < inputs->count; i++) {
        char *origin = comm->rank == 0 ? origin_of(inputs->items[i], key) : NULL;
        comm_broadcast_text(comm, &origin);
        names_add(&work.origins, origin);
    }
    convert_over_world(comm, &work);
    comm_barrier(comm);
    if (stamped && comm->size > comm->host_size) {
        convert_within_host(comm, &work);
    }
    comm_barrier(comm);
    return report(comm, outputs);
}

// Returns whether a label is to be read as names that was not so far.
static bool name_mixed_labels(Source *const *sources, int count, ImportSpec *spec) {
    bool changed = false;
    for (int l = 0; l < import_wanted_labels(spec); l++) {
        LabelSpec *label = &spec->labels[l];
        if (!label->named && !label->positive.count && label->rule.range != LABELS_FINITE &&
            agreement_labels_are_mixed(sources, count, spec, l)) {
            label->named = changed = true;
        }
    }
    return changed;
}

Dataset *conversion_join(const Comm *comm, const Names *files, const ImportSpec *spec,
                         ConversionPlace place, void *context) {
    Source **sources = NEW(Source *, files->count);
    ImportSpec tried = *spec;
    for (bool again = true; again;) {
        Names others = join_open_in_place(files, spec, sources), outputs = {0};
        tried.id_rules = join_id_rules(sources, files->count, spec);
        bool has_stream = false;
        for (int i = 0; i < others.count; i++) {
            has_stream |= format_is_stream(others.items[i]);
        }
        if (others.count > 0) {
            outputs = place(context, &others, &tried);
            conversion_run(comm, &others, &outputs, &tried, true);
            join_open_converted(&others, &outputs, sources);
        }
        again = others.count > 0 && !has_stream && !spec->model &&
                name_mixed_labels(sources, files->count, &tried);
        for (int i = 0; again && i < files->count; i++) {
            source_close(sources[i]);
        }
        comm_barrier(comm);
    }
    return join_sources(sources, files->count, spec);
}
