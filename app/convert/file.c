#include "app/convert/convert.h"
#include "app/inputs/conversion.h"
#include "app/inputs/inputs.h"
#include "app/outputs/replace.h"
#include "data/write/shuffle.h"
#include "data/write/writer.h"
#include "runtime/base/cleanup.h"
#include "runtime/base/lock.h"
#include "runtime/base/partial.h"

#include <omp.h>

typedef struct FileJob {
    const ConvertRequest *request;
    char *target; // the file to write, with links resolved
    char *parts;  // the directory, beside that, in which inputs are first converted apart
} FileJob;

static int64_t write_joined(const FileJob *job, const Dataset *all) {
    const ConvertRequest *request = job->request;
    Dataset *data = request->range ? inputs_slice(all, request->range, "--rows")
                                   : dataset_slice(all, 0, dataset_rows(all));
    int64_t rows = dataset_rows(data);
    if (rows == 0) {
        fail(EXIT_INPUT, "%s: there are no rows", request->inputs.items[0]);
    }
    Writer *writer = writer_open(job->target, dataset_schema(data));
    RowSink sink = writer_sink(writer);
    if (!dataset_has_id_rules(data)) {
        writer_omit_id_rules(writer);
    }
    if (request->shuffle) {
        AUTO_FREE char *runs = text_format("%s/runs.h5", job->parts);
        shuffle_dataset(data, &sink,
                        &(ShuffleSpec){.seed = request->seed,
                                       .scratch = runs,
                                       .bytes = SHUFFLE_BYTES,
                                       .threads = omp_get_max_threads()});
    } else {
        sink_fill_from_dataset(&sink, data, omp_get_max_threads());
    }
    writer_copy_id_texts(writer, data);
    writer_finish(writer);
    return rows;
}

static Names place_in_parts(void *context, const Names *inputs, ImportSpec *spec) {
    const FileJob *job = context;
    Names parts = {0};
    bool named = false;
    for (int l = 0; l < import_wanted_labels(spec); l++) {
        named |= spec->labels[l].named;
    }
    for (int i = 0; i < inputs->count; i++) {
        AUTO_FREE char *part = text_format("%s/%d%s.h5", job->parts, i, named ? "-named" : "");
        names_add(&parts, part);
    }
    return parts;
}

static int64_t convert_and_join(FileJob *job) {
    const ConvertRequest *request = job->request;
    Dataset *all =
        conversion_join(request->comm, &request->inputs, &request->spec, place_in_parts, job);
    int64_t rows = comm_sum(request->comm, request->comm->rank == 0 ? write_joined(job, all) : 0);
    dataset_close(all);
    return rows;
}

// The claim keeps a second job from the parts. One that is interrupted or killed finds them again.
int64_t convert_to_file(const ConvertRequest *request) {
    bool joining = request->range || request->shuffle || request->inputs.count > 1;
    FileJob job = {.request = request};
    InputIds inputs = input_ids_of(&request->inputs);
    job.target = output_check(request->output, &output_data_file, &inputs);
    char *directory = file_directory_of(job.target);
    const char *name = file_name_of(job.target);
    char *lock = text_format("%s/.%.240s.lock", directory, name);
    job.parts = text_format("%s/.%.240s.parts", directory, name);
    Claim *claim = NULL;
    if (request->comm->rank == 0) {
        file_make_directory(directory);
        claim = claim_take(lock, request->output);
        partial_sweep_one(job.target);
        cleanup_add(job.parts, CLEANUP_ON_ERROR);
    }
    comm_barrier(request->comm);
    int64_t rows =
        joining ? convert_and_join(&job)
                : conversion_run(request->comm, &request->inputs,
                                 &(Names){.items = &job.target, .count = 1}, &request->spec, false);
    if (request->comm->rank == 0) {
        file_remove(job.parts);
        cleanup_cancel(job.parts);
    }
    claim_release(claim);
    return rows;
}
