// The GPU groups keys by sorting and the CPU by counting, and they must agree. The sizes take the
// sort through one to three passes, of one tile and of many.
#include "app/platform/platform.h"
#include "embedding/ops/ops.h"
#include "runtime/base/memory.h"
#include "tests/support/check.h"

static void *room(Stream *stream, int64_t count, size_t size) {
    return device_alloc(stream->device, MEMORY_DEVICE, (size_t)count * size, "the test");
}

static void *copy_of(Device *device, const void *values, int64_t count, size_t size) {
    void *copy = memory_alloc((size_t)count, size);
    device_download(device, copy, values, (size_t)count * size);
    return copy;
}

// `args` has its keys and sources on the host, as the result has its arrays.
static KeyGroups group_on(const char *backend, GroupArgs args) {
    Device *device = device_open(backend_find(backend)->device, 0);
    Stream *stream = stream_create(device, false);
    int count = args.count;
    Key *keys = room(stream, count, sizeof(Key));
    int32_t *sources = room(stream, count, 4);
    device_upload(device, keys, args.keys, (size_t)count * sizeof(Key));
    device_upload(device, sources, args.sources, args.sources ? (size_t)count * 4 : 0);
    args.keys = keys;
    args.sources = args.sources ? sources : NULL;
    args.groups = (KeyGroups){.counts = room(stream, 1, sizeof(GroupCounts)),
                              .distinct = room(stream, count, sizeof(Key)),
                              .inverse = room(stream, count, 4),
                              .runs = room(stream, count, sizeof(KeyRun)),
                              .sources = room(stream, count, 4),
                              .chunks = room(stream, most_chunks(count), sizeof(Chunk)),
                              .capacity = count};
    args.owners = args.ranks > 1 ? room(stream, count, 4) : NULL;
    args.peer_counts = room(stream, args.ranks, sizeof(int64_t));
    args.work = room(stream, group_work_count(count), 4);
    backend_find(backend)->embedding->group(stream, &args);
    KeyGroups groups = {.counts = copy_of(device, args.groups.counts, 1, sizeof(GroupCounts)),
                        .distinct = copy_of(device, args.groups.distinct, count, sizeof(Key)),
                        .inverse = copy_of(device, args.groups.inverse, count, 4),
                        .runs = copy_of(device, args.groups.runs, count, sizeof(KeyRun)),
                        .sources = copy_of(device, args.groups.sources, count, 4)};
    device_close(device);
    return groups;
}

static void compare(Dice *dice, int count, int kind) {
    AUTO_SCOPE;
    Key *keys = NEW(Key, count);
    int32_t *sources = NEW(int32_t, count);
    for (int i = 0; i < count; i++) {
        int bits = dice_between(dice, 1, 24);
        keys[i] = (Key){.id = dice_bits(dice) >> (64 - bits), .table = i % 3, .count = 1};
        sources[i] = i / 5;
    }
    GroupArgs args = {.keys = keys,
                      .sources = kind == 1 ? sources : NULL,
                      .count = count,
                      .leading = kind == 2 ? 0 : dice_between(dice, 0, count),
                      .ranks = kind == 2 ? dice_between(dice, 2, 70) : 1,
                      .without_runs = kind == 3};
    KeyGroups ours = group_on("cpu", args), theirs = group_on("cuda", args);
    CHECK_THAT(memcmp(ours.counts, theirs.counts, sizeof(GroupCounts)) == 0, "%d keys of kind %d",
               count, kind);
    CHECK(memcmp(ours.distinct, theirs.distinct, (size_t)ours.counts->distinct * sizeof(Key)) == 0);
    CHECK(memcmp(ours.inverse, theirs.inverse, (size_t)count * 4) == 0);
    CHECK(memcmp(ours.sources, theirs.sources, (size_t)count * 4) == 0);
    for (int key = 0; key < ours.counts->distinct; key++) {
        KeyRun a = ours.runs[key], b = theirs.runs[key];
        CHECK(a.first == b.first && a.length == b.length && a.source == b.source);
    }
}

int main(void) {
    device_close(check_open_gpu());
    Dice dice = {.state = 2};
    const int counts[] = {1, 2, 33, 512, 4096, 4097, 70001, 1 << 18, 600011, 2100001};
    for (int c = 0; c < COUNT_OF(counts); c++) {
        for (int kind = 0; kind < 4; kind++) {
            compare(&dice, counts[c], kind);
        }
    }
    return 0;
}
