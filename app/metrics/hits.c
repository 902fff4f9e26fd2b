#include "app/metrics/hits.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static ShortString at_k(const char *name, int k) {
    ShortString text;
    snprintf(text.chars, sizeof text.chars, "%s@%d", name, k);
    return text;
}

HitNames hit_names(int k) {
    return (HitNames){.rate = at_k("hr", k),
                      .gain = at_k("ndcg", k),
                      .rate_title = at_k("HR", k),
                      .gain_title = at_k("NDCG", k)};
}

int hits_k_of(const Json *metrics) {
    AUTO(names_free) Names keys = json_keys(metrics);
    for (int i = 0; i < keys.count; i++) {
        if (text_starts_with(keys.items[i], "hr@")) {
            return (int)strtol(keys.items[i] + 3, NULL, 10);
        }
    }
    return 0;
}

Json *hits_json(const Hits *hits, int k) {
    double found = 0, gain = 0, rows = hits->not_numbers ? NAN : (double)hits->rows;
    for (int place = 0; place < k; place++) {
        found += (double)hits->at[place];
        gain += (double)hits->at[place] / log2(place + 2);
    }
    HitNames names = hit_names(k);
    return JSON_MAP({"rows", json_integer(hits->rows)},
                    {names.rate.chars, json_number(found / rows)},
                    {names.gain.chars, json_number(gain / rows)});
}
