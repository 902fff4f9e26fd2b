#include "app/checkpoint/footprint.h"

#include "app/checkpoint/manifest.h"
#include "app/checkpoint/row_buffer.h"

double checkpoint_bytes(const Layout *layout, const Schema *schema, const double *rows, int ranks) {
    const double table_overhead = 2000, other_overhead = 28000; // HDF5's
    const EmbeddingSpec *spec = &layout->embedding;
    double bytes = (double)net_footprint(&layout->net, 1).weights * 4 *
                   (1 + optimizer_state_count(layout->net.optimizer.kind));
    for (int engine = 0; engine < spec->engine_count; engine++) {
        RowBuffer row = row_buffer_make(spec, engine, LIST_ROWS);
        bytes += rows[engine] * (double)row_buffer_file_bytes(&row);
    }
    return bytes + table_overhead * spec->table_count * ranks + other_overhead +
           manifest_bytes(schema);
}

double checkpoint_buffer_bytes(const Layout *layout, const double *rows, int ranks, bool saving) {
    double most = 4.0 * (double)net_footprint(&layout->net, ranks).gathered_values;
    for (int engine = 0; engine < layout->embedding.engine_count; engine++) {
        RowBuffer chunk = row_buffer_make(&layout->embedding, engine, LIST_ROWS);
        chunk.bytes[FIELD_STATE] *= saving;
        double row = (double)row_buffer_file_bytes(&chunk) + 8;
        double count = fmin(rows[engine] / ranks, (double)row_buffer_limit(&chunk));
        most = fmax(most, count * row * (saving ? 3 : 2));
    }
    return most;
}
