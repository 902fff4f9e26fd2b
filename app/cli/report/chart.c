#include "app/cli/report/chart.h"

#include "app/cli/report/markup.h"
#include "runtime/base/numeric.h"

enum { WIDTH = 420, HEIGHT = 270, LEFT = 50, RIGHT = WIDTH - 18, TOP = 10, BOTTOM = HEIGHT - 40 };
enum { MOST_POINTS = 200, MOST_DOTS = 25 };

// Maps the values from `low` to `high`, which are multiples of `tick`, to a side of the plot.
typedef struct Scale {
    double low, high, tick, from, to;
} Scale;

void chart_add_series(Chart *chart, const char *name, int group, int capacity) {
    *APPEND(chart->series, chart->series_count) = (Series){
        .name = name, .group = group, .points = memory_alloc((size_t)capacity, 2 * sizeof(double))};
}

void chart_add_point(Chart *chart, double x, double y) {
    Series *series = &chart->series[chart->series_count - 1];
    if (fabs(x) < 1e100 && fabs(y) < 1e100) {
        series->points[series->count][0] = x;
        series->points[series->count++][1] = y;
    }
}

void chart_add_target(Chart *chart, double y) {
    for (int i = 0; i < chart->target_count; i++) {
        if (chart->targets[i] == y) {
            return;
        }
    }
    *APPEND(chart->targets, chart->target_count) = y;
}

// A long line becomes the means of equal runs of its points.
static void thin(Series *series) {
    for (int part = 0; series->count > MOST_POINTS && part < MOST_POINTS; part++) {
        int64_t first = share_begin(series->count, part, MOST_POINTS);
        int64_t end = share_begin(series->count, part + 1, MOST_POINTS);
        for (int side = 0; side < 2; side++) {
            double sum = 0;
            for (int64_t i = first; i < end; i++) {
                sum += series->points[i][side];
            }
            series->points[part][side] = sum / (double)(end - first);
        }
    }
    series->count = MIN(series->count, MOST_POINTS);
}

static double round_tick(double least, Unit unit) {
    double base = unit != UNIT_SECONDS ? 1 : least > 1800 ? 3600 : least > 30 ? 60 : 1;
    double power = base * pow(10, floor(log10(least / base)));
    double tick = power * (least <= power       ? 1
                           : least <= 2 * power ? 2
                           : least <= 5 * power ? 5
                                                : 10);
    return unit == UNIT_COUNT ? fmax(tick, 1) : base > 1 ? fmax(tick, base) : tick;
}

// `low` stays above `high` if there are no points.
static Scale fit(const Chart *chart, int side, double from, double to) {
    const Axis *axis = side ? &chart->y : &chart->x;
    Scale scale = {.low = INFINITY, .high = -INFINITY, .tick = 1, .from = from, .to = to};
    for (const Series *s = chart->series; s < chart->series + chart->series_count; s++) {
        for (int i = 0; i < s->count; i++) {
            double own = s->points[i][side], other = s->points[i][chart->diagonal ? !side : side];
            scale.low = fmin(scale.low, fmin(own, other));
            if (!(side && chart->settles && i < s->count / 20)) {
                scale.high = fmax(scale.high, fmax(own, other));
            }
        }
    }
    if (scale.low > scale.high) {
        return scale;
    }
    for (int i = 0; side && i < chart->target_count; i++) {
        scale.low = fmin(scale.low, chart->targets[i]);
        scale.high = fmax(scale.high, chart->targets[i] + (chart->targets[i] - scale.low) / 12);
    }
    scale.low = axis->from_zero ? 0 : scale.low;
    double span = fmax(scale.high - scale.low, fmax(fabs(scale.high), 0.1) / 100);
    scale.tick = round_tick(span / 6, axis->unit);
    scale.low = floor(scale.low / scale.tick) * scale.tick;
    scale.high = fmax(ceil(scale.high / scale.tick) * scale.tick, scale.low + scale.tick);
    return scale;
}

static double place(const Scale *scale, double value) {
    return scale->from +
           (value - scale->low) / (scale->high - scale->low) * (scale->to - scale->from);
}

static void add_label(Text *html, const Scale *scale, Unit unit, double value) {
    if (unit == UNIT_SECONDS) {
        int step = scale->tick >= 3600 ? 3600 : scale->tick >= 60 ? 60 : 1;
        text_add(html, "%g %s", value / step, step == 1 ? "s" : step == 60 ? "min" : "h");
    } else if (unit == UNIT_COUNT && value >= 1000) {
        int thousands = MIN((int)(log10(scale->high) / 3), 4);
        text_add(html, "%g %c", value / pow(1000, thousands), " kMGT"[thousands]);
    } else if (fabs(value) >= 1e5) {
        text_add(html, "%.3g", value);
    } else {
        text_add(html, "%.*f", (int)fmax(0, ceil(-log10(scale->tick) - 1e-9)), value);
    }
}

static void add_axis(Text *html, const Scale *scale, const Axis *axis, bool vertical) {
    long ticks = lround((scale->high - scale->low) / scale->tick);
    for (long i = 0; i <= ticks; i++) {
        double value = scale->low + (double)i * scale->tick, at = place(scale, value);
        if (vertical) {
            text_add(
                html,
                "<path class=\"grid\" d=\"M%d %.1fH%d\"/><text class=\"y\" x=\"%d\" y=\"%.1f\">",
                LEFT, at, RIGHT, LEFT - 6, at + 4);
        } else {
            text_add(
                html,
                "<path class=\"grid\" d=\"M%.1f %dV%d\"/><text class=\"x\" x=\"%.1f\" y=\"%d\">",
                at, TOP, BOTTOM, at, BOTTOM + 16);
        }
        add_label(html, scale, axis->unit, value);
        text_add(html, "</text>");
    }
    if (axis->title && vertical) {
        text_add(html, "<text transform=\"translate(12 %d) rotate(-90)\">%s</text>",
                 (TOP + BOTTOM) / 2, axis->title);
    } else if (axis->title) {
        text_add(html, "<text x=\"%d\" y=\"%d\">%s</text>", (LEFT + RIGHT) / 2, HEIGHT - 5,
                 axis->title);
    }
}

static void add_series(Text *html, const Chart *chart, const Series *series, const Scale *x,
                       const Scale *y) {
    text_add(html, "\n<g");
    markup_add_group(html, series->group, "series");
    text_add(html, ">");
    markup_add_element(html, "title", series->name);
    text_add(html, "<polyline points=\"");
    for (int i = 0; i < series->count; i++) {
        text_add(html, "%.1f,%.1f ", place(x, series->points[i][0]),
                 place(y, series->points[i][1]));
    }
    text_add(html, "\"/>");
    for (int i = 0; series->count <= MOST_DOTS && i < series->count; i++) {
        const double *point = series->points[i];
        text_add(html, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.4\"><title>", place(x, point[0]),
                 place(y, point[1]));
        markup_add_html(html, series->name);
        text_add(html, ": %.5g at %.9g (%s)</title></circle>", point[1], point[0], chart->x.title);
    }
    text_add(html, "</g>");
}

static void add_figure(Text *html, const Chart *chart, const Scale *x, const Scale *y) {
    text_add(html,
             "<figure><figcaption>%s</figcaption>"
             "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"%s\">",
             chart->title, WIDTH, HEIGHT, chart->title);
    add_axis(html, x, &chart->x, false);
    add_axis(html, y, &chart->y, true);
    if (chart->diagonal) {
        text_add(html, "<path class=\"guide\" d=\"M%d %dL%d %d\"/>", LEFT, BOTTOM, RIGHT, TOP);
    }
    for (int i = 0; i < chart->target_count; i++) {
        double at = place(y, chart->targets[i]);
        text_add(html,
                 "<path class=\"guide\" d=\"M%d %.1fH%d\"/>"
                 "<text class=\"target\" x=\"%d\" y=\"%.1f\">target %g</text>",
                 LEFT, at, RIGHT, LEFT + 5, at - 4, chart->targets[i]);
    }
    text_add(html, "<svg y=\"%d\" width=\"%d\" height=\"%d\" viewBox=\"0 %d %d %d\">", TOP - 3,
             WIDTH, BOTTOM, TOP - 3, WIDTH, BOTTOM); // which clips the lines
    for (const Series *s = chart->series; s < chart->series + chart->series_count; s++) {
        if (s->count) {
            add_series(html, chart, s, x, y);
        }
    }
    text_add(html, "</svg></svg></figure>\n");
}

void chart_finish(Chart *chart, Text *html) {
    for (int i = 0; i < chart->series_count; i++) {
        thin(&chart->series[i]);
    }
    Scale x = fit(chart, 0, LEFT, RIGHT), y = fit(chart, 1, BOTTOM, TOP);
    if (x.low < x.high) {
        add_figure(html, chart, &x, &y);
    }
}
