#include "app/metrics/curves.h"

#include "runtime/base/fail.h"

void curve_add(Curve *curve, double x, double y) {
    int last = curve->count - 1;
    if (last < 0 || curve->x[last] != x || curve->y[last] != y) {
        REQUIRE(curve->count < CURVE_POINTS);
        curve->x[curve->count] = x;
        curve->y[curve->count++] = y;
    }
}

void curve_add_json(Text *text, const Curve *curve) {
    text_add(text, "[");
    for (int i = 0; i < curve->count; i++) {
        text_add(text, "%s[%.5g, %.5g]", i ? ", " : "", curve->x[i], curve->y[i]);
    }
    text_add(text, "]");
}
