// A job moves to the CPU only if it was not meant for GPUs.
#include "app/platform/placement.h"
#include "runtime/base/memory.h"
#include "tests/support/check.h"

#include <string.h>

enum { RANKS = 8 };

static void fill(RankDevice *ranks, int gpus) {
    for (int rank = 0; rank < RANKS; rank++) {
        ranks[rank] = (RankDevice){.count = gpus, .identity = rank % gpus + 1, .host = "node"};
    }
}

static void expect(const RankDevice *ranks, const char *part, bool cpu_will_do) {
    Placement placement = placement_judge(ranks, RANKS, false);
    CHECK(part ? placement.obstacle && strstr(placement.obstacle, part) : !placement.obstacle);
    CHECK(placement.cpu_will_do == cpu_will_do);
    memory_free(placement.obstacle);
}

int main(void) {
    RankDevice ranks[RANKS];
    fill(ranks, RANKS);
    expect(ranks, NULL, false);
    for (int rank = 0; rank < RANKS; rank++) {
        ranks[rank].count = 1; // a launcher shows each rank its own
    }
    expect(ranks, NULL, false);

    for (int count = -1; count <= 1; count++) {
        ranks[5] = (RankDevice){.count = count, .host = "node", .why = "it is off the bus"};
        expect(ranks, "rank 5 cannot use a GPU on node: it is off the bus", false);
    }

    fill(ranks, RANKS - 1);
    expect(ranks, "more ranks than GPUs on node, which shows 7", false);
    CHECK(!placement_judge(ranks, RANKS, true).obstacle);
    fill(ranks, 1);
    expect(ranks, "more ranks than GPUs", true);

    for (int count = -1; count <= 0; count++) {
        for (int rank = 0; rank < RANKS; rank++) {
            ranks[rank] = (RankDevice){.count = count, .why = "no driver"};
        }
        expect(ranks, "no driver", count == 0);
    }
    return 0;
}
