// What a model recommends: the rows of its table, if it predicts the next item, or its classes.
#pragma once

#include "app/model/model.h"

// A model over items takes the text that its training data has kept of them. Others do nothing.
void model_take_item_texts(Model *model, Dataset *data);

// The first refuses a model that has no top K, and the second one that has nothing else. Its
// message says what to do `instead`.
void model_check_ranking(const Model *model);
void model_check_scores(const Model *model, const char *instead);

// An item or a class as the training data wrote it. It lasts as long as the model and `plain`.
const char *model_item_text(const Model *model, uint64_t id, ShortString *plain);

// Whether all of them were plain whole numbers.
bool model_items_are_numbers(const Model *model);
