// What a column's name says of its content. Its words may be in snake, kebab or camel case.
#pragma once

#include <stdbool.h>

typedef enum Meaning {
    MEANS_LABEL,     // label, click: as the whole name, that is the label
    MEANS_OUTCOME,   // is_purchased, y: a label, if it has two values
    MEANS_CLASS,     // label, category: as a label, its numbers are classes
    MEANS_RATING,    // rating, stars
    MEANS_ATTRIBUTE, // gender, is_weekend: no label, though it has two values
    MEANS_ID,        // user_id, movieId
    MEANS_ENTITY,    // user, item: something that recurs, and has ids
    MEANS_CATEGORY,  // zip, device_type, C14
    MEANS_AMOUNT,    // price, num_clicks, I3
    MEANS_TIME,      // timestamp, created_at
    MEANS_LIST,      // tags, item_ids
} Meaning;

bool name_means(const char *name, Meaning meaning);
