// A team works on one item of an op: some neighbouring lanes of a GPU's warp, or one CPU thread.
#pragma once

#include "runtime/base/float8.h"

typedef struct RowTeam {
    int lane, size; // the size is a power of two, up to 32
} RowTeam;

// The groups of eight columns that fall to this lane.
#define TEAM_COLUMNS(column, team, width) /* NOLINTNEXTLINE(*-macro-parentheses) */ \
    for (int column = 8 * (team).lane; (column) < (width); (column) += 8 * (team).size)

#ifdef __CUDA_ARCH__
PORTABLE float team_exchange(RowTeam team, float value, int distance) {
    unsigned lanes = ~0U >> (32 - team.size) << (threadIdx.x % 32 - team.lane);
    return __shfl_xor_sync(lanes, value, distance);
}
#else
PORTABLE float team_exchange(UNUSED RowTeam team, float value, UNUSED int distance) {
    return value;
}
#endif

// These two give every lane the same bits.
PORTABLE float team_sum(RowTeam team, float value) {
    for (int distance = team.size / 2; distance > 0; distance /= 2) {
        value += team_exchange(team, value, distance);
    }
    return value;
}

PORTABLE float team_max(RowTeam team, float value) {
    for (int distance = team.size / 2; distance > 0; distance /= 2) {
        value = fmaxf(value, team_exchange(team, value, distance));
    }
    return value;
}

// Of all eight values in all lanes.
PORTABLE float team_total(RowTeam team, Float8 x) {
    return team_sum(team, ((x.v[0] + x.v[4]) + (x.v[2] + x.v[6])) +
                              ((x.v[1] + x.v[5]) + (x.v[3] + x.v[7])));
}

PORTABLE Float8 add_products(Float8 sum, Float8 a, Float8 b) {
    EACH_OF_8(i) {
        sum.v[i] += a.v[i] * b.v[i];
    }
    return sum;
}

PORTABLE Float8 scaled(Float8 x, float factor) {
    EACH_OF_8(i) {
        x.v[i] *= factor;
    }
    return x;
}
