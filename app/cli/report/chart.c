#include "app/cli/report/chart.h"

#include "app/cli/report/markup.h"
#include "app/cli/report/scale.h"
#include "runtime/base/names.h"
#include "runtime/base/numeric.h"
#include "runtime/base/units.h"

enum { WIDTH = 420, HEIGHT = 270, LEFT = 60, RIGHT = WIDTH - 26, TOP = 10, BOTTOM = HEIGHT - 40 };
enum { MOST_POINTS = 200, MOST_DOTS = 25, MOST_NAMED = 4 };

void chart_add_series(Chart *chart, const char *name, int group, bool finished, int capacity) {
    *APPEND(chart->series, chart->series_count) =
        (Series){.name = name,
                 .group = group,
                 .finished = finished,
                 .points = memory_alloc((size_t)capacity, 2 * sizeof(double))};
}

void chart_add_point(Chart *chart, double x, double y) {
    Series *series = &chart->series[chart->series_count - 1];
    if (fabs(x) < 1e100 && !isnan(y)) {
        series->points[series->count][0] = x;
        series->points[series->count++][1] = fabs(y) < 1e100 ? y : INFINITY;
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

static void add_label(Text *html, const Scale *scale, Unit unit, double value) {
    if (unit == UNIT_SECONDS) {
        int step = scale->tick >= 3600 ? 3600 : scale->tick >= 60 ? 60 : 1;
        text_add(html, "%g %s", value / step, step == 1 ? "s" : step == 60 ? "min" : "h");
    } else if (value != 0 && scale->high >= (unit == UNIT_COUNT ? 1e3 : 1e5) &&
               scale->high < 1e15) {
        int thousands = (int)(log10(scale->high) / 3);
        text_add(html, "%g %c", value / pow(1000, thousands), " kMGT"[thousands]);
    } else if (fabs(value) >= 1e5) {
        text_add(html, "%.2g", value);
    } else {
        text_add(html, "%.*f", (int)fmax(0, ceil(-log10(scale->tick) - 1e-9)), value);
    }
}

static void add_axis(Text *html, const Scale *scale, const Axis *axis, bool vertical) {
    long ticks = lround((scale->high - scale->low) / scale->tick);
    for (long i = 0; i <= ticks; i++) {
        double value = scale->low + (double)i * scale->tick, at = scale_place(scale, value);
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

static bool is_inside(const Scale *x, const Scale *y, const double *point) {
    return scale_holds(x, point[0]) && scale_holds(y, point[1]);
}

// A triangle on the edge, where the line from `inside` to `outside` leaves the plot. The first may
// be NULL.
static void add_cut(Text *html, const Scale *x, const Scale *y, const double *inside,
                    const double *outside) {
    double at[2] = {scale_place(x, outside[0]), scale_place(y, outside[1])};
    double edge[2] = {fmin(at[0], RIGHT), fmax(fmin(at[1], BOTTOM), TOP)};
    bool right = !scale_holds(x, outside[0]);
    if (inside) {
        double from[2] = {scale_place(x, inside[0]), scale_place(y, inside[1])}, parts[2];
        for (int side = 0; side < 2; side++) {
            parts[side] =
                edge[side] == at[side] ? 1 : (edge[side] - from[side]) / (at[side] - from[side]);
        }
        right = parts[0] < parts[1];
        for (int side = 0; side < 2; side++) {
            edge[side] = from[side] + fmin(parts[0], parts[1]) * (at[side] - from[side]);
        }
    }
    text_add(html, "<path class=\"cut\" d=\"M%.1f %.1f%sz\"/>", edge[0], edge[1],
             right         ? "m2 0l-9 -5v10"
             : at[1] < TOP ? "m0 -2l-5 9h10"
                           : "m0 2l-5 -9h10");
}

static void add_series(Text *html, const Chart *chart, const Series *series, const Scale *x,
                       const Scale *y) {
    text_add(html, "\n<g");
    markup_add_group(html, series->group, "series");
    text_add(html, ">");
    markup_add_element(html, "title", series->name);
    text_add(html, "<polyline points=\"");
    for (int i = 0; i < series->count; i++) {
        text_add(html, "%.1f,%.1f ", scale_place(x, series->points[i][0]),
                 scale_place(y, series->points[i][1]));
    }
    text_add(html, "\"/>");
    for (int i = 0; i < series->count; i++) {
        const double *point = series->points[i], *before = i ? series->points[i - 1] : NULL;
        if (!is_inside(x, y, point)) {
            if (!before || is_inside(x, y, before)) {
                add_cut(html, x, y, before, point);
            }
        } else if (series->count <= MOST_DOTS) {
            text_add(html, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.4\"><title>",
                     scale_place(x, point[0]), scale_place(y, point[1]));
            markup_add_html(html, series->name);
            text_add(html, ": %.5g at %.9g (%s)</title></circle>", point[1], point[0],
                     chart->x.title);
        }
    }
    text_add(html, "</g>");
}

static char *describe_value(const Axis *axis, double value) {
    return isinf(value)                 ? text_copy("not a number")
           : axis->unit == UNIT_SECONDS ? text_format("to %s", text_duration(value).chars)
           : axis->unit == UNIT_COUNT   ? text_format("to %s", text_count(value).chars)
                                        : text_format("to %.4g", value);
}

// "NAME (to 3.1e+06)", or NULL if all of the line is in the plot once it has settled.
static char *describe_cut(const Chart *chart, const Series *series, const Scale *x,
                          const Scale *y) {
    Names ends = {0};
    for (int side = 0; side < 2; side++) {
        const Axis *axis = side ? &chart->y : &chart->x;
        double farthest = NAN;
        for (int i = scale_first_settled(chart, series); i < series->count; i++) {
            double value = series->points[i][side];
            if (!scale_holds(side ? y : x, value)) {
                farthest = axis->higher_is_better ? fmin(farthest, value) : fmax(farthest, value);
            }
        }
        if (!isnan(farthest)) {
            names_add(&ends, describe_value(axis, farthest));
        }
    }
    return ends.count ? text_format("%s (%s)", series->name, names_join(&ends, ", ")) : NULL;
}

static void add_cut_note(Text *html, const Chart *chart, const Scale *x, const Scale *y) {
    Names named = {0};
    int count = 0;
    for (const Series *s = chart->series; s < chart->series + chart->series_count; s++) {
        char *cut = describe_cut(chart, s, x, y);
        if (cut && count++ < MOST_NAMED) {
            names_add(&named, cut);
        }
    }
    if (count > MOST_NAMED) {
        names_add(&named, text_format("and %d more", count - MOST_NAMED));
    }
    if (count) {
        text_add(html, "<p class=\"note\">Cut off: ");
        markup_add_html(html, names_join(&named, ", "));
        text_add(html, "</p>");
    }
}

static void add_figure(Text *html, const Chart *chart, const Scale *x, const Scale *y) {
    text_add(html, "<figure>");
    markup_add_element(html, "figcaption", chart->title);
    text_add(html, "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"", WIDTH, HEIGHT);
    markup_add_html(html, chart->title);
    text_add(html, "\">");
    add_axis(html, x, &chart->x, false);
    add_axis(html, y, &chart->y, true);
    if (chart->diagonal) {
        text_add(html, "<path class=\"guide\" d=\"M%d %dL%d %d\"/>", LEFT, BOTTOM, RIGHT, TOP);
    }
    for (int i = 0; i < chart->target_count; i++) {
        double at = scale_place(y, chart->targets[i]);
        text_add(html,
                 "<path class=\"guide\" d=\"M%d %.1fH%d\"/>"
                 "<text class=\"target\" x=\"%d\" y=\"%.1f\">target %g</text>",
                 LEFT, at, RIGHT, LEFT + 5, at - 4, chart->targets[i]);
    }
    text_add(html, "<svg y=\"%d\" width=\"%d\" height=\"%d\" viewBox=\"0 %d %d %d\">", TOP - 3,
             RIGHT + 3, BOTTOM - TOP + 6, TOP - 3, RIGHT + 3,
             BOTTOM - TOP + 6); // which clips the lines
    for (const Series *s = chart->series; s < chart->series + chart->series_count; s++) {
        if (s->count) {
            add_series(html, chart, s, x, y);
        }
    }
    text_add(html, "</svg></svg>");
    add_cut_note(html, chart, x, y);
    text_add(html, "</figure>\n");
}

void chart_finish(Chart *chart, Text *html) {
    for (int i = 0; i < chart->series_count; i++) {
        thin(&chart->series[i]);
    }
    Scale x = scale_fit(chart, 0, LEFT, RIGHT), y = scale_fit(chart, 1, BOTTOM, TOP);
    if (x.low < x.high && y.low < y.high) {
        add_figure(html, chart, &x, &y);
    }
}
