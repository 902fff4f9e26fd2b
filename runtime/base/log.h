// Messages. They go to the sink of their thread, or else to that of the process, or nowhere.
#pragma once

#include "runtime/base/fail.h"

__attribute__((format(printf, 1, 2))) void log_info(const char *format, ...);
__attribute__((format(printf, 1, 2))) void log_warning(const char *format, ...);

// Whether a progress line is due, by the sink's interval.
bool log_progress_due(void);

// Shows progress. Where it can, each line replaces the last.
__attribute__((format(printf, 1, 2))) void log_progress(const char *format, ...);

// Clears that line with an empty one, before results go to standard output.
void log_progress_end(void);

typedef enum LogLevel { LEVEL_INFO, LEVEL_WARNING, LEVEL_PROGRESS } LogLevel;

typedef struct LogSink LogSink;

void log_set_process_sink(LogSink *sink); // before there are other threads that log
LogSink *log_sink(void);                  // this thread's own, or NULL
LogSink *log_redirect(LogSink *sink);     // sets that, and returns the one before

#ifndef __cplusplus
struct LogSink {
    void (*write)(LogSink *sink, LogLevel level, const char *text); // from any thread
    double progress_seconds;                                        // between progress lines
    _Atomic double last_progress;                                   // 0 at first
};
#endif
