// The layout and the batches of a model that predicts the next item of a row.
#pragma once

#include "app/model/session.h"

// Refuses data that has other columns than a list of items and perhaps one of their times, and
// takes the latter from the embedded `columns`.
void next_items_choose_columns(const Config *config, const Schema *schema, Names *columns);

// Gives the layout, which has its table, the lists of tokens.
void next_items_add_lists(const Config *config, Layout *layout, ModelUse use);

// Takes this rank's part of the batch to the device, and sets batch->net. A pass that trains or
// counts gets the whole batch on every rank, and deals its rows so that the ranks have about equal
// work. One that executes nothing takes all of a row's items, however many.
Ids next_items_pack(const Session *session, const SessionPass *pass, InFlightBatch *batch);
