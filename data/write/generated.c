#include "data/write/generated.h"

#include "data/write/writer.h"
#include "runtime/base/log.h"
#include "runtime/base/memory.h"
#include "runtime/base/numeric.h"
#include "runtime/base/ordered_pipeline.h"
#include "runtime/base/units.h"

#include <omp.h>

// The best AUC is counted in bins of log-odds, which keeps it within 1e-6 in bounded memory.
enum { PIECE_ROWS = 4096, BINS = 1 << 18, LOGIT_RANGE = 32 };

typedef struct GenerateJob {
    const Source *generator;
    RowSink sink;
    int64_t next, done;
    int64_t (*bins)[2]; // by label
} GenerateJob;

typedef struct GeneratedPiece {
    int64_t first;
    Rows rows;
    PackedRows packed;
    float logits[PIECE_ROWS];
} GeneratedPiece;

static bool begin(void *context, void *memory) {
    GenerateJob *job = context;
    GeneratedPiece *piece = memory;
    piece->first = job->next;
    job->next += PIECE_ROWS;
    return piece->first < job->generator->rows;
}

static void work(void *context, void *memory) {
    const GenerateJob *job = context;
    GeneratedPiece *piece = memory;
    generator_read(job->generator, piece->first,
                   MIN(PIECE_ROWS, job->generator->rows - piece->first), &piece->rows,
                   piece->logits);
    job->sink.pack(job->sink.context, &piece->rows, &piece->packed);
}

static void finish(void *context, void *memory) {
    GenerateJob *job = context;
    const GeneratedPiece *piece = memory;
    for (int64_t i = 0; i < piece->rows.count; i++) {
        int bin = (int)((piece->logits[i] / (double)LOGIT_RANGE + 0.5) * BINS);
        job->bins[MIN(MAX(bin, 0), BINS - 1)][(int)piece->rows.labels[i]]++;
    }
    sink_put(&job->sink, &piece->rows, &piece->packed);
    job->done += piece->rows.count;
    if (log_progress_due()) {
        log_progress("generated %s of %s rows", text_count((double)job->done).chars,
                     text_count((double)job->generator->rows).chars);
    }
}

static GeneratedFile generate(const Source *generator, RowSink sink) {
    GenerateJob job = {
        .generator = generator, .sink = sink, .bins = memory_alloc(BINS, sizeof *job.bins)};
    sink.expect(sink.context, generator->rows);
    ordered_pipeline_run(&(OrderedPipeline){.context = &job,
                                            .piece_bytes = sizeof(GeneratedPiece),
                                            .begin = begin,
                                            .work = work,
                                            .finish = finish},
                         omp_get_max_threads());
    double negatives = 0, positives = 0, ordered = 0;
    for (int bin = 0; bin < BINS; bin++) {
        ordered += (double)job.bins[bin][1] * (negatives + (double)job.bins[bin][0] / 2);
        negatives += (double)job.bins[bin][0];
        positives += (double)job.bins[bin][1];
    }
    memory_free(job.bins);
    return (GeneratedFile){.clicks = (int64_t)positives,
                           .best_auc =
                               positives * negatives > 0 ? ordered / (positives * negatives) : NAN};
}

GeneratedFile generator_write(const Source *generator, const char *path) {
    Writer *writer = writer_open(path, &generator->schema);
    GeneratedFile file = generate(generator, writer_sink(writer));
    writer_finish(writer);
    return file;
}

static void discard(void *context, const Rows *rows, const PackedRows *packed) {
    (void)context, (void)rows, (void)packed;
}

GeneratedFile generator_score(const Source *generator) {
    return generate(generator, sink_of(discard, NULL));
}
