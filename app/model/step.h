// The order of a batch's work, and the streams that it runs on.
#pragma once

#include "app/model/pipeline.h"

// Enqueues a training step on a routed batch, with the numbers in pipeline->step.
void step_train(Pipeline *pipeline, InFlightBatch *flight);

// Enqueues the forward pass, which leaves a result for each row in device memory.
void step_score(Pipeline *pipeline, InFlightBatch *flight, void *scores);
