// Scoring for a caller whose process must go on. Each call returns its failure, with all that it
// took freed, and none prints or starts MPI. Sessions of one model may score on several threads at
// once.
#pragma once

#include "app/model/scoring.h"

// `path` is a checkpoint or a run. These return NULL on failure; see model_close and session_close.
Model *library_load(const char *path, const Names *overrides, Failure *failure);
Session *library_open_session(Model *model, Failure *failure);

// As session_score. After a failure the session can only be closed.
bool library_score(Session *session, const Rows *rows, Scores *scores, Failure *failure);
