// Ranks the classes of a softmax by their logits.
#pragma once

#include "app/platform/platform.h"
#include "app/ranking/best.h"
#include "mlp/nodes/head.h"

// It belongs to the current scope, and takes up to `most_rows` at a time.
typedef struct ClassRanking ClassRanking;
ClassRanking *class_ranking_open(const Platform *platform, HeadLogits logits, int most_rows, int k);

// Collective, after a batch of `rows` over all ranks. On rank 0 it fills best[count][k] for the
// rows from `first` on, each list best first. An id is a class's number.
void rank_classes(const ClassRanking *ranking, Stream *stream, int rows, int first, int count,
                  Ranked *best);
