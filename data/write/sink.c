#include "data/write/sink.h"

#include "runtime/base/heartbeat.h"
#include "runtime/base/log.h"
#include "runtime/base/ordered_pipeline.h"
#include "runtime/base/units.h"

enum { PIECE_BYTES = 1 << 20 };

static void expect_nothing(UNUSED void *context, UNUSED int64_t rows) {
}

static void pack_nothing(UNUSED void *context, UNUSED const Rows *rows, UNUSED PackedRows *packed) {
}

RowSink sink_of(TakeRows take, void *context) {
    return (RowSink){.context = context,
                     .scope = scope_current(),
                     .expect = expect_nothing,
                     .pack = pack_nothing,
                     .take = take};
}

void sink_put(const RowSink *sink, const Rows *rows, const PackedRows *packed) {
    Scope *outer = scope_enter(sink->scope);
    sink->take(sink->context, rows, packed);
    scope_enter(outer);
    heartbeat_tick();
}

typedef struct CopyJob {
    const RowSink *sink;
    const RowSupply *supply;
    int64_t next;
} CopyJob;

typedef struct CopyPiece {
    int64_t first;
    Rows rows;
    PackedRows packed;
} CopyPiece;

static bool begin(void *context, void *memory) {
    CopyJob *job = context;
    CopyPiece *piece = memory;
    piece->first = job->next;
    job->next += job->supply->piece_rows;
    return piece->first < job->supply->rows;
}

static void work(void *context, void *memory) {
    const CopyJob *job = context;
    const RowSupply *supply = job->supply;
    CopyPiece *piece = memory;
    supply->read(supply->context, piece->first,
                 MIN(supply->piece_rows, supply->rows - piece->first), &piece->rows);
    job->sink->pack(job->sink->context, &piece->rows, &piece->packed);
}

static void finish(void *context, void *memory) {
    const CopyJob *job = context;
    const CopyPiece *piece = memory;
    sink_put(job->sink, &piece->rows, &piece->packed);
    if (job->supply->progress && log_progress_due()) {
        log_progress("%s %s of %s rows", job->supply->progress,
                     text_count((double)(piece->first + piece->rows.count)).chars,
                     text_count((double)job->supply->rows).chars);
    }
}

int64_t sink_piece_rows(double row_bytes) {
    return (int64_t)(PIECE_BYTES / MAX(row_bytes, 32.0)) + 1;
}

void sink_fill(const RowSink *sink, const RowSupply *supply, int threads) {
    CopyJob job = {.sink = sink, .supply = supply};
    ordered_pipeline_run(&(OrderedPipeline){.context = &job,
                                            .piece_bytes = sizeof(CopyPiece),
                                            .begin = begin,
                                            .work = work,
                                            .finish = finish},
                         threads);
}

static void read_dataset(void *dataset, int64_t first, int64_t count, Rows *rows) {
    dataset_read(dataset, first, count, rows);
}

void sink_fill_from_dataset(const RowSink *sink, Dataset *dataset, int threads) {
    sink->expect(sink->context, dataset_rows(dataset));
    RowSupply supply = {.progress = "reading:",
                        .rows = dataset_rows(dataset),
                        .piece_rows = sink_piece_rows(dataset_row_bytes(dataset)),
                        .read = read_dataset,
                        .context = dataset};
    sink_fill(sink, &supply, threads);
}
