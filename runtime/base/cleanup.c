#include "runtime/base/cleanup.h"

#include "runtime/base/files.h"
#include "runtime/base/parallel.h"

#include <string.h>
#include <unistd.h>

typedef struct Cleanup {
    struct Cleanup *earlier;
    CleanupKind kind;
    char path[];
} Cleanup;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static Cleanup *latest;
static bool has_run, was_interrupted;

static void remove_path(const Cleanup *item) {
    if (item->kind == CLEANUP_IF_EMPTY) {
        rmdir(item->path);
    } else if (item->kind == CLEANUP_ALWAYS || !was_interrupted) {
        file_remove(item->path);
    }
}

static void unlist(Cleanup *item) {
    Cleanup **link = &latest;
    while (*link != item) {
        link = &(*link)->earlier;
    }
    *link = item->earlier;
    memory_free(item);
}

static void release_path(void *item, UNUSED void *unused) {
    pthread_mutex_lock(&lock);
    remove_path(item);
    unlist(item);
    pthread_mutex_unlock(&lock);
}

void cleanup_add(const char *path, CleanupKind kind) {
    Cleanup *item = memory_alloc(1, sizeof *item + strlen(path) + 1);
    memcpy(item->path, path, strlen(path));
    item->kind = kind;
    pthread_mutex_lock(&lock);
    item->earlier = latest;
    latest = item;
    bool too_late = has_run;
    pthread_mutex_unlock(&lock);
    if (too_late) {
        remove_path(item);
        for (;;) {
            pause();
        }
    }
    scope_hold(scope_current(), release_path, item, NULL);
}

void cleanup_hold_off(void) {
    mutex_take(&lock);
    if (has_run) {
        fail_pop();
        for (;;) {
            pause();
        }
    }
}

void cleanup_cancel(const char *path) {
    pthread_mutex_lock(&lock);
    for (Cleanup *item = latest, *earlier; item; item = earlier) {
        earlier = item->earlier;
        if (strcmp(item->path, path) == 0) {
            scope_forget(release_path, item);
            unlist(item);
        }
    }
    pthread_mutex_unlock(&lock);
}

void cleanup_run(bool interrupted) {
    pthread_mutex_lock(&lock);
    was_interrupted = interrupted;
    for (const Cleanup *item = has_run ? NULL : latest; item; item = item->earlier) {
        remove_path(item);
    }
    has_run = true;
    pthread_mutex_unlock(&lock);
}
