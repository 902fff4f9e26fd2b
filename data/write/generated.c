#include "data/write/generated.h"

#include "data/write/writer.h"

#include <omp.h>
#include <pthread.h>

// The best AUC is counted in bins of log-odds, which keeps it within 1e-6 in bounded memory.
enum { PIECE_ROWS = 4096, BINS = 1 << 18, LOGIT_RANGE = 32 };

typedef struct GenerateJob {
    const Source *generator;
    int64_t (*bins)[2];   // by label
    pthread_mutex_t lock; // of the bins
} GenerateJob;

static void make_rows(void *context, int64_t first, int64_t count, Rows *rows) {
    GenerateJob *job = context;
    float logits[PIECE_ROWS];
    generator_read(job->generator, first, count, rows, logits);
    pthread_mutex_lock(&job->lock);
    for (int64_t i = 0; i < count; i++) {
        int bin = (int)((logits[i] / (double)LOGIT_RANGE + 0.5) * BINS);
        job->bins[MIN(MAX(bin, 0), BINS - 1)][(int)rows->labels[i]]++;
    }
    pthread_mutex_unlock(&job->lock);
}

static GeneratedFile generate(const Source *generator, RowSink sink) {
    GenerateJob job = {.generator = generator,
                       .bins = memory_alloc(BINS, sizeof *job.bins),
                       .lock = PTHREAD_MUTEX_INITIALIZER};
    RowSupply supply = {.progress = "generated",
                        .rows = generator->rows,
                        .piece_rows = PIECE_ROWS,
                        .read = make_rows,
                        .context = &job};
    sink.expect(sink.context, generator->rows);
    sink_fill(&sink, &supply, omp_get_max_threads());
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

static void discard(UNUSED void *context, UNUSED const Rows *rows,
                    UNUSED const PackedRows *packed) {
}

GeneratedFile generator_score(const Source *generator) {
    return generate(generator, sink_of(discard, NULL));
}
