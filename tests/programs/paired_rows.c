// paired_rows FILE...: prints the paired test of each file of records, as a line of JSON.
#include "app/cli/process/job.h"
#include "app/metrics/ops/kernels.h"
#include "app/metrics/paired.h"
#include "runtime/base/files.h"
#include "runtime/base/json.h"

// The file is this, then the groups, each model's scores, and the classes.
typedef struct Header {
    int64_t count, grouped;
} Header;

static void test_file(const Comm *comm, const char *path) {
    Header *header = (Header *)file_read(path, 1UL << 32, &(size_t){0});
    int64_t count = header->count, first = share_begin(count, comm->rank, comm->size);
    uint64_t *groups = (uint64_t *)(header + 1);
    uint32_t *keys = (uint32_t *)(groups + count);
    for (int64_t i = 0; i < 2 * count; i++) {
        keys[i] = score_key(float_from_bits(keys[i]));
    }
    PairedTest test = paired_test(
        comm, &(PairedRows){.keys = {keys + first, keys + count + first},
                            .classes = (uint8_t *)(keys + 2 * count) + first,
                            .groups = header->grouped ? groups + first : NULL,
                            .count = share_begin(count, comm->rank + 1, comm->size) - first});
    if (comm->rank == comm->size - 1) {
        json_print(JSON_MAP(
            {"auc_a", json_number(test.aucs[0])}, {"auc_b", json_number(test.aucs[1])},
            {"difference", json_number(test.difference)},
            {"standard_error", json_number(test.error)}, {"p_value", json_number(test.p_value)}));
    }
}

int main(int argc, char **argv) {
    const Comm *comm = job_join();
    for (int i = 1; i < argc; i++) {
        AUTO_SCOPE;
        test_file(comm, argv[i]);
    }
    job_leave();
    return 0;
}
