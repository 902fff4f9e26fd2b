#include "app/model/profile.h"

#include "runtime/base/log.h"
#include "runtime/base/memory.h"
#include "runtime/device/features.h"

// Libraries set themselves up and graphs are captured in this many steps.
enum { WARM_UP_STEPS = 3 * PIPELINE_SLOTS };

static const char *const stage_names[STAGE_COUNT] = {"copy the batch",
                                                     "plan",
                                                     "exchange keys",
                                                     "find rows",
                                                     "gather rows",
                                                     "exchange rows",
                                                     "pool",
                                                     "bottom MLP",
                                                     "interaction, top MLP and back",
                                                     "sum rows' gradients",
                                                     "exchange gradients",
                                                     "top weights' gradients",
                                                     "bottom MLP backward",
                                                     "all-reduce top",
                                                     "all-reduce bottom",
                                                     "norm of rows' gradients",
                                                     "clip",
                                                     "update rows",
                                                     "update dense weights"};

typedef struct StageSpan {
    Event *begin, *end;
    bool used;
} StageSpan;

typedef struct Totals {
    double seconds[STAGE_COUNT], input_wait;
    int64_t steps;
} Totals;

struct Profile {
    Device *device;
    bool timed, warm;
    StageSpan spans[PIPELINE_SLOTS * STAGE_COUNT];
    Totals totals;
};

Profile *profile_create(Device *device, bool timed) {
    Profile *profile = NEW(Profile, 1);
    profile->device = device;
    profile->timed = timed;
    for (int i = 0; timed && i < COUNT_OF(profile->spans); i++) {
        profile->spans[i] =
            (StageSpan){.begin = event_create(device, true), .end = event_create(device, true)};
    }
    return profile;
}

void profile_begin(Profile *profile, Stream *stream, int slot, Stage stage) {
    device_range(profile->device, stage_names[stage]);
    if (profile->timed) {
        event_record(profile->spans[slot * STAGE_COUNT + stage].begin, stream);
    }
}

void profile_end(Profile *profile, Stream *stream, int slot, Stage stage) {
    if (profile->timed) {
        StageSpan *span = &profile->spans[slot * STAGE_COUNT + stage];
        event_record(span->end, stream);
        span->used = true;
    }
    device_range(profile->device, NULL);
}

void profile_retire(Profile *profile, int slot, bool counts, double input_wait) {
    Totals *totals = &profile->totals;
    if (counts && !profile->warm && totals->steps == WARM_UP_STEPS) {
        *totals = (Totals){0};
        profile->warm = true;
    }
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        StageSpan *span = &profile->spans[slot * STAGE_COUNT + stage];
        if (span->used && counts) {
            totals->seconds[stage] += event_seconds(profile->device, span->begin, span->end);
        }
        span->used = false;
    }
    totals->input_wait += counts ? input_wait : 0;
    totals->steps += counts;
}

void profile_print(const Profile *profile) {
    const Totals *totals = &profile->totals;
    if (totals->steps == 0) {
        return;
    }
    double sum = totals->input_wait, to_ms = 1e3 / (double)totals->steps;
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        sum += totals->seconds[stage];
    }
    log_info("mean of %lld steps on rank 0, with the stages run one at a time:",
             (long long)totals->steps);
    for (int stage = -1; stage < STAGE_COUNT; stage++) {
        double seconds = stage < 0 ? totals->input_wait : totals->seconds[stage];
        if (stage < 0 || seconds > 0) {
            log_info("  %-30s %9.3f ms %5.1f%%", stage < 0 ? "wait for input" : stage_names[stage],
                     seconds * to_ms, 100 * seconds / sum);
        }
    }
    log_info("  %-30s %9.3f ms", "sum", sum * to_ms);
}
