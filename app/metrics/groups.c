#include "app/metrics/groups.h"

#include "app/metrics/ops/sort.h"
#include "app/metrics/ops/total.h"
#include "runtime/base/memory.h"
#include "runtime/base/random.h"

// In this order of fields, one sort orders members by group and then by key.
typedef struct GroupMember {
    uint32_t key, group[2];
    uint32_t owner : 24, positive : 8;
} GroupMember;

enum { KEY_AND_GROUP_BYTES = 12, OWNER_BYTES = 3 };

typedef struct GroupSums {
    int64_t groups, rows;
    ExactSum aucs, aucs_by_rows;
} GroupSums;

static void sort_members(GroupMember *members, int64_t count, size_t first_byte, size_t bytes) {
    AUTO_FREE GroupMember *spare = NEW(GroupMember, count);
    radix_sort(members, spare, count, sizeof(GroupMember), first_byte, first_byte + bytes);
}

// Sends each member to its group's owner. Frees `members` and returns those that came.
static GroupMember *exchange(const Comm *comm, GroupMember *members, int64_t *count) {
    AUTO_FREE int64_t *sent = NEW(int64_t, comm->size);
    sort_members(members, *count, KEY_AND_GROUP_BYTES, OWNER_BYTES);
    for (int64_t i = 0; i < *count; i++) {
        sent[members[i].owner]++;
    }
    GroupMember *own = comm_deal(comm, members, sent, sizeof(GroupMember), count);
    memory_free(members);
    return own;
}

// Adds the group that the sorted `members` begin with, and returns its size.
static int64_t add_group(const GroupMember *members, int64_t count, GroupSums *sums) {
    uint64_t seen[2] = {0}, doubled_wins = 0;
    int64_t i = 0;
    while (i < count && memcmp(members[i].group, members->group, sizeof members->group) == 0) {
        uint64_t tied[2] = {0};
        const GroupMember *first = &members[i];
        for (; i < count && memcmp(&members[i], first, KEY_AND_GROUP_BYTES) == 0; i++) {
            tied[members[i].positive]++;
        }
        doubled_wins += tied[1] * (2 * seen[0] + tied[0]);
        seen[0] += tied[0];
        seen[1] += tied[1];
    }
    if (seen[0] && seen[1]) {
        double auc = (double)doubled_wins / (2 * (double)seen[0] * (double)seen[1]);
        sums->groups++;
        sums->rows += i;
        total_add(&sums->aucs, auc);
        total_add(&sums->aucs_by_rows, auc * (double)i);
    }
    return i;
}

GroupAuc groups_measure(const Comm *comm, ScoredRows rows, const uint64_t *groups) {
    int64_t count = rows.count;
    uint64_t ranks = (uint64_t)comm->size;
    GroupMember *members = NEW(GroupMember, count);
#pragma omp parallel for if (count > 1 << 15)
    for (int64_t i = 0; i < count; i++) {
        members[i] = (GroupMember){.key = rows.keys[i],
                                   .group = {(uint32_t)groups[i], (uint32_t)(groups[i] >> 32)},
                                   .owner = (uint32_t)(hash_mix(groups[i]) % ranks),
                                   .positive = rows.classes[i]};
    }
    if (ranks > 1) {
        members = exchange(comm, members, &count);
    }
    sort_members(members, count, 0, KEY_AND_GROUP_BYTES);
    GroupSums sums = {0};
    for (int64_t i = 0; i < count;) {
        i += add_group(members + i, count - i, &sums);
    }
    memory_free(members);
    comm_all_reduce(comm, &sums, sizeof sums / sizeof(int64_t), TYPE_I64, REDUCE_SUM);
    return (GroupAuc){.groups = sums.groups,
                      .mean = exact_value(&sums.aucs) / (double)sums.groups,
                      .mean_by_rows = exact_value(&sums.aucs_by_rows) / (double)sums.rows};
}
