// A made-up log for the library's tests, as a caller's columns and as a CSV file.
#pragma once

#include "app/library/dlrm.h"

enum { LOG_USER, LOG_ITEM, LOG_PRICE, LOG_TAGS, LOG_CLICKED, LOG_COLUMNS };

// A small model of it, without data or an output.
extern const char click_log_config[];

// These belong to the current scope. Some users, prices and tags are missing.
DlrmData click_log_make(int64_t rows, uint64_t seed);
DlrmData click_log_write(const DlrmData *log, const char *name); // in check_directory

// Fails the test, with the library's message, unless the call gives that status.
#define CHECK_OK(call) CHECK_THAT((call) == DLRM_OK, "%s", dlrm_error())
#define CHECK_REFUSED(call, status, part) \
    CHECK_THAT((call) == (status) && strstr(dlrm_error(), part), "%s: %s", #call, dlrm_error())

// A member of a finished run's summary, as text. It frees the run.
const char *click_log_result(DlrmRun *run, const char *key);
