#include "app/run/journal.h"

#include "app/run/events.h"
#include "runtime/base/files.h"
#include "runtime/base/numeric.h"
#include "runtime/base/partial.h"

#include <fcntl.h>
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
        AUTO_FREE char *lines = file_read(path, SIZE_MAX / 2, &length);
        partial_write_whole(path, lines, length);
    }
}

typedef struct LineReaders {
    Events *events;
    HistoryVisitor recall;
    void *context;
} LineReaders;

static void read_line(void *context, Json *line) {
    const LineReaders *readers = context;
    events_add(readers->events, line);
    readers->recall(readers->context, line);
}

Journal *journal_open(const char *directory, int64_t bytes, HistoryVisitor recall, void *context) {
    Journal *journal = NEW(Journal, 1);
    journal->path = text_format("%s/metrics.jsonl", directory);
    unshare_file(journal->path);
    journal->descriptor = file_open(journal->path, O_RDWR | O_CREAT);
    journal->bytes = journal->descriptor < 0 ? 0 : whole_lines(journal, bytes);
    if (journal->descriptor < 0 || ftruncate(journal->descriptor, journal->bytes) != 0) {
        file_fail_to_write(journal->path);
    }
    journal->events = events_open(directory);
    history_read(directory, read_line, &(LineReaders){journal->events, recall, context});
    return journal;
}

void journal_add(Journal *journal, Json *line) {
    if (journal) {
        AUTO_FREE char *text = text_format("%s\n", json_line(line));
        file_write_at(journal->descriptor, journal->path, text, strlen(text), journal->bytes);
        journal->bytes += (int64_t)strlen(text);
        events_add(journal->events, line);
    }
    json_free(line);
}

int64_t journal_sync(Journal *journal) {
    if (!journal) {
        return 0;
    }
    file_sync(journal->path);
    return journal->bytes;
}
