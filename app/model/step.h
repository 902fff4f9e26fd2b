// The order of a batch's work, and the streams that it runs on.
#pragma once

#include "app/model/session.h"

// Enqueues a training step on a routed batch, with the numbers in session->step.
void step_train(Session *session, InFlightBatch *batch);

// Enqueues the forward pass, which leaves each row's scores in batch->scores.
void step_score(Session *session, InFlightBatch *batch);
