#include "app/metrics/curves.h"

void curve_add(Curve *curve, double x, double y) {
    int last = curve->count - 1;
    if (last < 0 || curve->x[last] != x || curve->y[last] != y) {
        REQUIRE(curve->count < CURVE_POINTS);
        curve->x[curve->count] = x;
        curve->y[curve->count++] = y;
    }
}

Json *curve_json(const Curve *curve) {
    Json *points = json_list();
    for (int i = 0; i < curve->count; i++) {
        Json *point = json_push(json_list(), json_printed("%.5g", curve->x[i]));
        json_push(points, json_push(point, json_printed("%.5g", curve->y[i])));
    }
    return points;
}
