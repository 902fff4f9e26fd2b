#include "app/run/history.h"

#include "runtime/base/files.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/log.h"

#include <math.h>
#include <string.h>

void history_read(const char *directory, HistoryVisitor visit, void *context) {
    AUTO_FREE char *path = text_format("%s/metrics.jsonl", directory);
    size_t length = 0;
    AUTO_FREE char *text =
        file_is_absent(path) ? text_copy("") : file_read(path, SIZE_MAX / 2, &length);
    long number = 1, first_damaged = 0;
    for (char *at = text, *end; (end = memchr(at, '\n', length - (size_t)(at - text)));
         at = end + 1, number++) {
        Json *line = json_parse(at, (size_t)(end - at));
        double step = json_get_number(line, "step");
        if (step >= 0 && step < 0x1p62) {
            visit(context, line);
        } else if (!first_damaged) {
            first_damaged = number;
        }
        json_free(line);
        heartbeat_tick();
    }
    if (first_damaged) {
        log_warning("%s:%ld: not a line of metrics; such lines are left out", path, first_damaged);
    }
}
