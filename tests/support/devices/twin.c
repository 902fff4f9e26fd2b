#include "tests/support/devices/twin.h"

#include "runtime/base/memory.h"
#include "runtime/base/names.h"
#include "runtime/base/pages.h"
#include "tests/support/check.h"
#include "tests/support/devices/every_op.h"

#include <omp.h>
#include <sys/mman.h>

enum { ARENA_BYTES = 256 << 20, GUARD_BYTES = 256 };

static struct {
    const Backend *other;
    int other_threads;
    Stream *our_stream, *their_stream;
    char *ours, *theirs, *mirror; // the last is on the other device
    size_t used;
    const char *case_name, *op_name;
    double tolerance;
    Names compared;
} twin;

void *twin_theirs(const void *ours) {
    return twin.theirs + ((const char *)ours - twin.ours);
}

void twin_accept(const void *ours, size_t bytes) {
    if (bytes > 0) {
        memcpy(twin_theirs(ours), ours, bytes);
    }
}

static double value_at(const char *row, Type type, int64_t column) {
    return type == TYPE_F64 ? ((const double *)row)[column] : typed_load(row, type, (size_t)column);
}

void twin_near(const void *ours, int64_t rows, int64_t columns, size_t pitch, Type type) {
    double squares = 0, nonzero = 1e-30;
    for (int64_t i = 0; ours && i < rows * columns; i++) {
        double value =
            value_at((const char *)ours + (size_t)(i / columns) * pitch, type, i % columns);
        squares += isfinite(value) ? value * value : 0;
        nonzero += value != 0;
    }
    double spacing = twin.tolerance == 0 ? 0
                     : type == TYPE_BF16 ? 0x1p-7
                     : type == TYPE_F16  ? 0x1p-10
                                         : 0;
    double size = sqrt(squares / nonzero);
    for (int64_t row = 0; ours && row < rows; row++) {
        const char *a = (const char *)ours + (size_t)row * pitch, *b = twin_theirs(a);
        size_t bytes = (size_t)columns * type_size(type);
        for (int64_t column = memcmp(a, b, bytes) ? 0 : columns; column < columns; column++) {
            double x = value_at(a, type, column), y = value_at(b, type, column);
            CHECK_THAT(x == y ||
                           fabs(x - y) <= twin.tolerance * (size + fabs(x)) + spacing * fabs(x),
                       "%s: %s gives %.9g for the CPU's %.9g at (%lld, %lld) of %lld x %lld",
                       twin.case_name, twin.op_name, y, x, (long long)row, (long long)column,
                       (long long)rows, (long long)columns);
        }
        twin_accept(a, bytes);
    }
}

// Copies the memory over, and returns the arguments with their pointers moved along.
static void *hand_over(const void *args, size_t bytes) {
    device_upload(twin.their_stream->device, twin.mirror, twin.ours, twin.used);
    char *moved = memory_copy(args, bytes);
    for (size_t at = 0; at + sizeof(uintptr_t) <= bytes; at += sizeof(uintptr_t)) {
        uintptr_t word;
        memcpy(&word, moved + at, sizeof word);
        if (word - (uintptr_t)twin.ours < ARENA_BYTES) {
            word += (uintptr_t)twin.mirror - (uintptr_t)twin.ours;
            memcpy(moved + at, &word, sizeof word);
        }
    }
    return moved;
}

static void compare(const char *name, const void *args) {
    device_download(twin.their_stream->device, twin.theirs, twin.mirror, twin.used);
    twin.op_name = name;
    twin_compare_results(name, args);
    size_t at = memcmp(twin.ours, twin.theirs, twin.used) ? 0 : twin.used;
    while (at < twin.used && twin.ours[at] == twin.theirs[at]) {
        at++;
    }
    CHECK_THAT(at == twin.used, "%s: after %s, byte %zu differs", twin.case_name, name, at);
    if (names_find(&twin.compared, name) < 0) {
        Scope *outer = scope_enter(NULL); // the list outlives the case
        names_add(&twin.compared, name);
        scope_enter(outer);
    }
}

#define WRAP(module, name, Args)                                              \
    static void wrapped_##module##_##name(Stream *stream, const Args *args) { \
        (void)stream;                                                         \
        int threads = omp_get_max_threads();                                  \
        void *moved = hand_over(args, sizeof *args);                          \
        omp_set_num_threads(twin.other_threads);                              \
        twin.other->module->name(twin.their_stream, moved);                   \
        omp_set_num_threads(threads);                                         \
        module##_cpu_ops.name(twin.our_stream, args);                         \
        compare(#name, args);                                                 \
        memory_free(moved);                                                   \
    }
WRAP_MODEL_OPS

// Rounding would add up along these two ops, so each of their steps is compared from the same
// memory. That the whole gives the same is for products.c to check.
static void matmul_chain_by_links(Stream *stream, const MatmulChainArgs *args) {
    for (int i = 0; i < args->count; i++) {
        mlp_table.matmul_chain(stream,
                               &(MatmulChainArgs){.count = 1, .products = {args->products[i]}});
    }
}

static void layer_gradients_and_update(Stream *stream, const LayerGradientsArgs *args) {
    LayerGradientsArgs alone = *args;
    alone.update = (DenseUpdateArgs){0};
    mlp_table.layer_gradients(stream, &alone);
    if (args->update.count > 0) {
        optim_table.dense_update(stream, &args->update);
    }
}

void twin_check_coverage(void) {
#define CHECK_OP(name, Args) \
    CHECK_THAT(names_find(&twin.compared, #name) >= 0, "no case has " #name);
    OPTIM_OPS(CHECK_OP)
    EMBEDDING_OPS(CHECK_OP)
    MLP_OPS(CHECK_OP)
#undef CHECK_OP
}

static void open_twin(int ordinal, DeviceInfo *info) {
    device_cpu_ops.open(ordinal, info);
    info->precisions = twin.their_stream->device->info.precisions;
    info->scratch_bytes = 0; // the ops run on other streams
}

static void *take(MemoryKind kind, size_t bytes) {
    (void)kind;
    CHECK(twin.used + bytes + GUARD_BYTES <= ARENA_BYTES);
    char *memory = memset(twin.ours + twin.used, 0, bytes);
    memset(memory + bytes, 0x7f, GUARD_BYTES);
    twin.used += bytes + GUARD_BYTES;
    return memory;
}

static void keep(MemoryKind kind, void *memory, size_t bytes) {
    (void)kind, (void)memory, (void)bytes;
}

static void reserve_region(Region *region) {
    region->reserved = HUGE_PAGE_BYTES;
    region->base = take(region->kind, region->reserved);
}

static bool commit_region(Region *region, size_t bytes) {
    region->committed = bytes;
    return true;
}

static void keep_region(Region *region) {
    (void)region;
}

void twin_register(const Backend *other, int other_threads) {
    static DeviceOps ops;
    static MlpOps mlp;
    static const Backend backend = {.name = "twin",
                                    .device = &ops,
                                    .collectives = &collective_mpi_ops,
                                    .optim = &optim_table,
                                    .embedding = &embedding_table,
                                    .mlp = &mlp};
    mlp = mlp_table;
    mlp.matmul_chain = matmul_chain_by_links;
    mlp.layer_gradients = layer_gradients_and_update;
    ops = device_cpu_ops;
    ops.open = open_twin;
    ops.alloc = take;
    ops.release = keep;
    ops.region_reserve = reserve_region;
    ops.region_commit = commit_region;
    ops.region_release = keep_region;
    backend_register(&backend);
    Device *cpu = device_open(&device_cpu_ops, 0), *device = device_open(other->device, 0);
    twin.other = other;
    twin.other_threads = other_threads;
    twin.our_stream = stream_create(cpu, false);
    twin.their_stream = stream_create(device, false);
    twin.theirs = device_alloc(device, MEMORY_PINNED, ARENA_BYTES, "the test");
    twin.mirror = device_alloc(device, MEMORY_DEVICE, ARENA_BYTES, "the test");
    // A flag with stale padding after it can look like a pointer to hand_over. With the arenas a
    // multiple of 2^32 apart, moving it changes only the padding.
    char *room = mmap(NULL, (1ULL << 32) + ARENA_BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(room != MAP_FAILED);
    twin.ours = room + (uint32_t)((uintptr_t)twin.mirror - (uintptr_t)room);
}

void twin_begin(const char *name, double tolerance) {
    twin.case_name = name;
    twin.tolerance = tolerance;
    twin.used = 0;
}
