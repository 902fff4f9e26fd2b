#include "data/generated/generator.h"

#include "data/write/writer.h"
#include "runtime/base/log.h"
#include "runtime/base/memory.h"
#include "runtime/base/numeric.h"
#include "runtime/base/ordered_pipeline.h"
#include "runtime/base/units.h"

#include <omp.h>
#include <stdlib.h>

// The best AUC is counted in bins of log-odds, which keeps it within 1e-6 in bounded memory.
enum { PIECE_ROWS = 4096, BINS = 1 << 18, LOGIT_RANGE = 32 };

typedef struct GenerateJob {
    const Source *generator;
    Writer *writer;
    int64_t next, done;
    int64_t (*bins)[2]; // by label
} GenerateJob;

typedef struct GeneratedPiece {
    int64_t first;
    Rows rows;
    Packet packet;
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
    if (job->writer) {
        packet_fill(&piece->packet, &piece->rows, &job->generator->schema);
    }
}

static void finish(void *context, void *memory) {
    GenerateJob *job = context;
    const GeneratedPiece *piece = memory;
    for (int64_t i = 0; i < piece->rows.count; i++) {
        int bin = (int)((piece->logits[i] / (double)LOGIT_RANGE + 0.5) * BINS);
        job->bins[MIN(MAX(bin, 0), BINS - 1)][(int)piece->rows.label[i]]++;
    }
    if (job->writer) {
        writer_append_packet(job->writer, &piece->rows, &piece->packet);
    }
    job->done += piece->rows.count;
    if (log_progress_due()) {
        log_progress("generated %s of %s rows", text_count((double)job->done).chars,
                     text_count((double)job->generator->rows).chars);
    }
}

static void release(void *memory) {
    GeneratedPiece *piece = memory;
    rows_free(&piece->rows);
    packet_free(&piece->packet);
}

GeneratedFile generator_write(Source *generator, const char *path) {
    GenerateJob job = {.generator = generator, .bins = memory_alloc(BINS, sizeof *job.bins)};
    if (path) {
        job.writer = writer_open(path, &generator->schema);
        writer_expect(job.writer, generator->rows);
    }
    ordered_pipeline_run(&(OrderedPipeline){.context = &job,
                                            .piece_bytes = sizeof(GeneratedPiece),
                                            .begin = begin,
                                            .work = work,
                                            .finish = finish,
                                            .release = release},
                         omp_get_max_threads());
    if (job.writer) {
        writer_finish(job.writer, NULL);
    }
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
