// A model that the caller has loaded.
#pragma once

#include "app/library/dlrm.h"
#include "app/load/live.h"

struct DlrmModel {
    LiveModel *live;
    DlrmModelInfo info;
    _Atomic int users; // the caller and the sessions; each ends with dlrm_model_close
};
