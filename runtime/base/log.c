#include "runtime/base/log.h"

#include "runtime/base/clock.h"

static LogSink *process_sink;
static _Thread_local LogSink *own_sink;

void log_set_process_sink(LogSink *sink) {
    process_sink = sink;
}

LogSink *log_sink(void) {
    return own_sink;
}

LogSink *log_redirect(LogSink *sink) {
    LogSink *before = own_sink;
    own_sink = sink;
    return before;
}

static LogSink *sink_in_use(void) {
    return own_sink ? own_sink : process_sink;
}

static void write_message(LogLevel level, const char *message) {
    LogSink *sink = sink_in_use();
    if (sink && level == LEVEL_PROGRESS) {
        sink->last_progress = clock_seconds();
    }
    if (sink) {
        sink->write(sink, level, message);
    }
}

void log_info(const char *format, ...) {
    FORMAT_INTO(message, format);
    write_message(LEVEL_INFO, message);
}

void log_warning(const char *format, ...) {
    FORMAT_INTO(message, format);
    write_message(LEVEL_WARNING, message);
}

bool log_progress_due(void) {
    LogSink *sink = sink_in_use();
    if (!sink) {
        return false;
    }
    double now = clock_seconds();
    if (sink->last_progress == 0) {
        sink->last_progress = now;
    }
    return now - sink->last_progress >= sink->progress_seconds;
}

void log_progress(const char *format, ...) {
    FORMAT_INTO(message, format);
    write_message(LEVEL_PROGRESS, message);
}

void log_progress_end(void) {
    write_message(LEVEL_PROGRESS, "");
}
