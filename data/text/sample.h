// A text file's first records, from which its dialect is worked out.
#pragma once

#include "data/text/records.h"

enum { MOST_TITLE_LINES = 30 }; // above the header

// Those that are not blank, with their cells trimmed.
typedef struct TextSample {
    Names *records;
    size_t *starts; // of each in the text, and then the end of the last
    int count;
} TextSample;

// It has a scope of its own, since most samples are dropped at once.
TextSample text_sample_take(const char *text, size_t length, const Syntax *syntax);
void text_sample_drop(const TextSample *sample);

// The most common number of cells from record `first` on, and in *votes how many have it. A width
// of Criteo's wins a tie, and otherwise the greater.
int text_sample_width(const TextSample *sample, int first, int *votes);

// The early record that holds most of the wanted names, or -1; and in *found how many.
int text_sample_find_names(const TextSample *sample, const Names *wanted, int *found);
