// A loaded model on one rank that takes deltas while other threads score.
#pragma once

#include "app/load/delta.h"
#include "app/load/load.h"
#include "runtime/base/gate.h"

typedef struct LiveModel {
    Model *model;
    Manifest *manifest; // as it was loaded, but with the latest step, digest and rows
    Gate gate;
    bool torn; // a delta was left half applied
    // Forked processes share a disk store's file, so they count the deltas that it has taken.
    _Atomic int64_t *shared_deltas;
    int64_t deltas;
    int process; // that loaded it
} LiveModel;

LiveModel *live_create(LoadedModel loaded); // in the current scope

// Between these, or until a failure, the model stays as it is.
void live_enter(LiveModel *live, GateVisit *visit);
void live_leave(const LiveModel *live);

// Makes it the delta's new model, or fails and leaves it as it was. It keeps nothing of `delta`,
// not even of its config, which sessions read all the time and the loader may have overridden. What
// it has used is left to the current scope.
void live_apply(LiveModel *live, const Delta *delta);
