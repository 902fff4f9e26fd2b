#include "app/run/journal.h"

#include "app/run/events.h"
#include "runtime/base/files.h"
#include "runtime/base/memory.h"
#include "runtime/base/partial.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct Journal {
    char *path;
    int descriptor;
    int64_t bytes;
    Events *events;
};

// The end of the last whole line within `bytes`, which a file that was edited may not reach.
static int64_t whole_lines(const Journal *journal, int64_t bytes) {
    int64_t end = MIN(bytes, file_size(journal->path));
    for (char last; end > 0; end--) {
        file_read_at(journal->descriptor, journal->path, &last, 1, end - 1);
        if (last == '\n') {
            break;
        }
    }
    return MAX(end, 0);
}

// A copy of a run that was made of links shares the file with the original, so it gets its own.
static void unshare_file(const char *path) {
    struct stat status;
    if (lstat(path, &status) == 0 && (status.st_nlink > 1 || S_ISLNK(status.st_mode)) &&
        file_exists(path)) {
        size_t length;
        char *lines = file_read(path, SIZE_MAX / 2, &length);
        partial_write_whole(path, lines, length);
        memory_free(lines);
    }
}

Journal *journal_open(const char *directory, int64_t bytes) {

    Journal *journal = NEW(Journal, 1);
    journal->path = text_format("%s/metrics.jsonl", directory);
    unshare_file(journal->path);
    journal->descriptor = file_open(journal->path, O_RDWR | O_CREAT);
    journal->bytes = journal->descriptor < 0 ? 0 : whole_lines(journal, bytes);
    if (journal->descriptor < 0 || ftruncate(journal->descriptor, journal->bytes) != 0) {
        file_fail_to_write(journal->path);
    }
    journal->events = events_open(directory);
    return journal;
}

static void add_number(Text *text, const char *name, double value) {
    if (!isnan(value)) {
        text_add(text, ", \"%s\": ", name);
        text_add_json_number(text, value);
    }
}

void journal_add_cache(Text *text, const EmbeddingStats *stats) {
    double lookups = (double)stats->cache_lookups;
    add_number(text, "cache_hit_rate", lookups > 0 ? (double)stats->cache_hits / lookups : NAN);
    add_number(text, "bytes_fetched", (double)stats->bytes_fetched);
    add_number(text, "bytes_written_back", (double)stats->bytes_written_back);
}

void journal_add(Journal *journal, const JournalEntry *entry) {
    if (!journal) {
        return;
    }
    Text line = {0};
    text_add(&line, "{\"step\": %lld", (long long)entry->step);
    add_number(&line, "epoch", entry->epoch);
    add_number(&line, "samples", (double)entry->samples);
    add_number(&line, "seconds", round(entry->seconds * 1e3) / 1e3);
    add_number(&line, "loss", entry->loss);
    add_number(&line, "lr", entry->lr);
    add_number(&line, "samples_per_s", round(entry->samples_per_s));
    add_number(&line, "table_rows", (double)entry->table_rows);
    if (entry->cache) {
        journal_add_cache(&line, entry->cache);
    }
    if (entry->valid) {
        text_add(&line, ", \"valid\": {");
        metrics_add_json(&line, entry->valid, false);
        text_add(&line, "}");
    }
    text_add(&line, "}\n");
    file_write_at(journal->descriptor, journal->path, line.chars, line.length, journal->bytes);
    journal->bytes += (int64_t)line.length;
    events_add(journal->events, line.chars);
    text_free(&line);
}

int64_t journal_sync(Journal *journal) {
    if (!journal) {
        return 0;
    }
    file_sync(journal->path);
    return journal->bytes;
}
