// Fills a model with an export's tensors.
#pragma once

#include "app/load/exported.h"

// Whether such a model reads its rows in the file, whatever embedding.store says.
bool exported_is_read_in_place(const Platform *platform, const Config *config);

// Fills a new model, which the export's tensors must outlive.
void exported_load(const Exported *exported, Model *model);

// The parts of that which a delta has too. The last comes once the network's and the tables'
// tensors have been found, and `more` besides.
void exported_load_network(const Exported *exported, const Net *net);
void exported_load_texts(const Exported *exported, const Model *model, IdTexts *texts);
void exported_refuse_others(const Exported *exported, const Model *model, int more);
