// The text of ids in an HDF5 file, as the arrays /id_texts/text_ids and /id_texts/text. Data files
// and checkpoints have them alike.
#pragma once

#include "data/hdf5/hdf5.h"
#include "data/rows/source.h"

#define STORED_TEXT_IDS "id_texts/text_ids"
#define STORED_TEXT "id_texts/text"

// NULL if the file has none. They can be read as long as the file's arrays.
const StoredTexts *stored_texts_open(const Hdf5File *file);
