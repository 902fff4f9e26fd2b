#include "app/cli/report/scale.h"

#include "app/cli/report/reach.h"

#include <math.h>

static double round_tick(double least, Unit unit) {
    double base = unit != UNIT_SECONDS ? 1 : least > 1800 ? 3600 : least > 30 ? 60 : 1;
    double power = base * pow(10, floor(log10(least / base)));
    double tick = power * (least <= power       ? 1
                           : least <= 2 * power ? 2
                           : least <= 5 * power ? 5
                                                : 10);
    return unit == UNIT_COUNT ? fmax(tick, 1) : base > 1 ? fmax(tick, base) : tick;
}

int scale_first_settled(const Chart *chart, const Series *series) {
    return chart->settles ? series->count / 20 : 0;
}

// Values times the axis's sign, so that the wild ones are high.
typedef struct Span {
    double low, high, farthest; // the last takes in what is cut off
} Span;

static Span span_of_line(const Chart *chart, const Series *series, int side, int sign) {
    Span span = {.low = INFINITY, .high = -INFINITY, .farthest = -INFINITY};
    AUTO_FREE double *settled = NEW(double, series->count);
    int count = 0;
    for (int i = 0; i < series->count; i++) {
        const double *point = series->points[i];
        double value = chart->diagonal ? fmax(point[0], point[1]) : sign * point[side];
        if (isfinite(value)) {
            span.low = fmin(span.low, value);
            if (!side || i >= scale_first_settled(chart, series)) {
                span.farthest = fmax(span.farthest, settled[count++] = value);
            }
        }
    }
    bool may_spike = side && !chart->y.from_zero && count > 0;
    span.high = may_spike ? reach_of_line(settled, count) : span.farthest;
    return span;
}

static Span span_of_lines(const Chart *chart, int side, int sign) {
    AUTO_FREE RunExtent *extents = NEW(RunExtent, chart->series_count);
    const Axis *axis = side ? &chart->y : &chart->x;
    Span all = {.low = INFINITY, .farthest = -INFINITY};
    int count = 0;
    for (const Series *s = chart->series; s < chart->series + chart->series_count; s++) {
        Span own = span_of_line(chart, s, side, sign);
        if (own.low <= own.high) {
            all.low = axis->from_zero ? 0 : fmin(all.low, own.low);
            all.farthest = fmax(all.farthest, own.farthest);
            extents[count++] =
                (RunExtent){.size = own.high, .group = s->group, .finished = s->finished};
        }
    }
    for (int i = 0; i < count; i++) {
        extents[i].size -= all.low;
    }
    // Of two groups neither is the usual one, and the plot is there to show both.
    bool two_groups = count > 0 && extents[count - 1].group - extents[0].group < 2;
    double reach = reach_of_runs(extents, count, axis->from_zero ? WILD_AMOUNT : WILD_METRIC,
                                 fabs(all.low) / (two_groups ? 15 : 40));
    // What is cut off gets some room, to show where it goes.
    all.high = count ? fmin(all.low + 1.2 * reach, all.farthest) : -INFINITY;
    return all;
}

Scale scale_fit(const Chart *chart, int side, double from, double to) {
    const Axis *axis = side ? &chart->y : &chart->x;
    int sign = axis->higher_is_better ? -1 : 1;
    Span all = span_of_lines(chart, side, sign);
    Scale scale = {.low = sign > 0 ? all.low : -all.high,
                   .high = sign > 0 ? all.high : -all.low,
                   .tick = 1,
                   .from = from,
                   .to = to};
    if (scale.low > scale.high) {
        return scale;
    }
    for (int i = 0; side && i < chart->target_count; i++) {
        scale.low = fmin(scale.low, chart->targets[i]);
        scale.high = fmax(scale.high, chart->targets[i] + (chart->targets[i] - scale.low) / 12);
    }
    double span = fmax(scale.high - scale.low, fmax(fabs(scale.high), 0.1) / 100);
    scale.tick = round_tick(span / 6, axis->unit);
    scale.low = floor(scale.low / scale.tick) * scale.tick;
    scale.high = fmax(ceil(scale.high / scale.tick) * scale.tick, scale.low + scale.tick);
    return scale;
}

bool scale_holds(const Scale *scale, double value) {
    double slack = 1e-9 * scale->tick;
    return value >= scale->low - slack && value <= scale->high + slack;
}

double scale_place(const Scale *scale, double value) {
    double part = (value - scale->low) / (scale->high - scale->low);
    return scale->from + fmax(fmin(part, 1e3), -1e3) * (scale->to - scale->from);
}
