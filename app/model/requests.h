// Scoring rows in the caller's memory, on one rank. It runs on the calling thread alone, in buffers
// whose size does not depend on train.batch_size. After the first call it allocates only for more
// rows or longer bags than it has had room for.
#pragma once

#include "app/model/session.h"
#include "app/task/task.h"
#include "data/arrow/request.h"

// The scores of rows in the model's own columns, which last until the next call. The columns of a
// context are looked up once.
Scores session_score_request(Session *session, const Request *request);

// Writes to out[count][dim] what a column reads for these ids: a row, that of the rare ids, or
// zeros. `dim` is model_embedding_dim's.
void session_embeddings(Session *session, const char *column, const uint64_t *ids, int64_t count,
                        float *out);
