#include "app/platform/placement.h"

#include "runtime/base/text.h"

#include <unistd.h>

static _Atomic int place_when_alone;

void placement_keep_place(const Comm *job) {
    place_when_alone = job->host_rank;
}

static int ranks_on_device(const RankDevice *ranks, int count, uint64_t identity) {
    int found = 0;
    for (int rank = 0; rank < count; rank++) {
        found += ranks[rank].identity == identity;
    }
    return found;
}

Placement placement_judge(const RankDevice *ranks, int count, bool may_share) {
    int without = 0, sharing = 0, faulty = -1, first_sharing = -1;
    for (int rank = count - 1; rank >= 0; rank--) {
        without += ranks[rank].count == 0;
        faulty = ranks[rank].why[0] ? rank : faulty;
        if (!may_share && ranks[rank].count > 0 &&
            ranks_on_device(ranks, count, ranks[rank].identity) > 1) {
            sharing++;
            first_sharing = rank;
        }
    }
    if (without == count) {
        return (Placement){.obstacle = text_copy(ranks[0].why), .cpu_will_do = true};
    }
    if (faulty >= 0) {
        return (Placement){.obstacle = text_format("rank %d cannot use a GPU on %s: %s", faulty,
                                                   ranks[faulty].host, ranks[faulty].why)};
    }
    if (sharing > 0) {
        const RankDevice *first = &ranks[first_sharing];
        return (Placement){.obstacle =
                               text_format("there are more ranks than GPUs on %s, which shows %d",
                                           first->host, first->count),
                           .cpu_will_do = sharing == count};
    }
    return (Placement){0};
}

static Placement judge_all(const Comm *comm, const RankDevice *mine, bool may_share) {
    AUTO_FREE RankDevice *all = NEW(RankDevice, comm->size);
    comm_all_gather(comm, mine, all, sizeof *mine);
    return placement_judge(all, comm->size, may_share);
}

// A launcher may show each rank only its own device, so counting them would not tell who shares.
// Looking for a fault takes memory on the device, so that comes last.
Placement placement_find(const Comm *comm, const DeviceOps *ops, bool may_share, int *ordinal) {
    const char *why = "it has no device";
    RankDevice mine = {.count = ops->count(&why)};
    gethostname(mine.host, sizeof mine.host - 1);
    snprintf(mine.why, sizeof mine.why, "%s", mine.count > 0 ? "" : why);
    int place = comm->size > 1 ? comm->host_rank : place_when_alone;
    *ordinal = mine.count > 0 ? place % mine.count : 0;
    mine.identity = mine.count > 0 && ops->identify ? ops->identify(*ordinal) : 0;
    may_share |= !ops->identify;
    Placement placement = judge_all(comm, &mine, may_share);
    if (placement.obstacle || !ops->fault) {
        return placement;
    }
    why = ops->fault(*ordinal);
    snprintf(mine.why, sizeof mine.why, "%s", why ? why : "");
    return judge_all(comm, &mine, may_share);
}
