// The stages of a step: their names for a profiler and, if asked, their times on the device.
#pragma once

#include "runtime/device/device.h"

typedef enum Stage {
    STAGE_COPY,
    STAGE_PLAN,
    STAGE_EXCHANGE_KEYS,
    STAGE_ROUTE,
    STAGE_GATHER,
    STAGE_EXCHANGE_ROWS,
    STAGE_POOL,
    STAGE_BOTTOM,
    STAGE_TOP,
    STAGE_REDUCE,
    STAGE_EXCHANGE_GRADIENTS,
    STAGE_TOP_WEIGHTS,
    STAGE_BOTTOM_BACKWARD,
    STAGE_ALL_REDUCE_TOP,
    STAGE_ALL_REDUCE_BOTTOM,
    STAGE_ROWS_NORM,
    STAGE_CLIP,
    STAGE_UPDATE_ROWS,
    STAGE_UPDATE_DENSE,
    STAGE_COUNT,
} Stage;

typedef struct Profile Profile;

Profile *profile_create(Device *device, bool timed);

// These bracket the enqueueing of a stage of the batch in `slot`.
void profile_begin(Profile *profile, Stream *stream, int slot, Stage stage);
void profile_end(Profile *profile, Stream *stream, int slot, Stage stage);

// The slot's work has ended. Its times count if it was a training step.
void profile_retire(Profile *profile, int slot, bool counts, double input_wait);

void profile_print(const Profile *profile);
