// A hidden name is .NAME.partial-NUMBER-HOST, where HOST is a hash. Version 0.1.0 left that out.
#include "runtime/base/partial.h"

#include "runtime/base/cleanup.h"
#include "runtime/base/files.h"
#include "runtime/base/lock.h"
#include "runtime/base/random.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define MARK ".partial-"
enum {
    KEPT_NAME_BYTES = 220, // so that the hidden name fits NAME_MAX
    // A lock may not reach other hosts, so their files must also have been idle for this long.
    IDLE_SECONDS = 600,
};

static uint32_t host_hash(void) {
    struct utsname system;
    uname(&system);
    return (uint32_t)random_seed_for(0, system.nodename);
}

static char *hidden_path(const char *target, int number) {
    AUTO_FREE char *directory = file_directory_of(target);
    file_make_directory(directory);
    if (access(directory, W_OK) != 0) {
        file_fail_to_write(target);
    }
    return text_format("%s/.%.*s" MARK "%d-%08x", directory, KEPT_NAME_BYTES, file_name_of(target),
                       number, host_hash());
}

Partial partial_name(const char *target) {
    Partial partial = {
        .path = hidden_path(target, getpid()), .target = text_copy(target), .descriptor = -1};
    file_remove(partial.path);
    cleanup_add(partial.path, CLEANUP_ALWAYS);
    return partial;
}

// Containers share process numbers, and a sweep may take the file before it is locked.
Partial partial_file(const char *target) {
    struct stat old;
    if (stat(target, &old) == 0 && !S_ISREG(old.st_mode)) {
        fail(EXIT_INPUT, "%s: this is a %s, so it will not be replaced", target,
             S_ISDIR(old.st_mode) ? "directory" : "device, pipe or socket");
    }
    for (int number = getpid();; number++) {
        char *path = hidden_path(target, number);
        cleanup_hold_off();
        int descriptor = file_open(path, O_RDWR | O_CREAT | O_EXCL);
        if (descriptor < 0 && errno != EEXIST) {
            file_fail_to_write(target);
        }
        if (descriptor >= 0 && lock_try(descriptor, LOCK_FOR_WRITING) != LOCK_BUSY &&
            file_is_at(descriptor, path)) {
            cleanup_add(path, CLEANUP_ALWAYS);
            fail_pop();
            return (Partial){.path = path, .target = text_copy(target), .descriptor = descriptor};
        }
        fail_pop();
        file_close(descriptor);
        memory_free(path);
    }
}

static void partial_free(Partial *partial) {
    cleanup_cancel(partial->path);
    file_close(partial->descriptor);
    memory_free(partial->path);
    memory_free(partial->target);
    *partial = (Partial){.descriptor = -1};
}

void partial_commit(Partial *partial) {
    AUTO_FREE char *directory = file_directory_of(partial->target);
    file_sync(partial->path);
    file_rename(partial->path, partial->target);
    partial_free(partial);
    file_sync(directory);
}

void partial_discard(Partial *partial) {
    file_remove(partial->path);
    partial_free(partial);
}

void partial_write_whole(const char *target, const void *bytes, size_t count) {
    Partial partial = partial_file(target);
    file_write_at(partial.descriptor, target, bytes, count, 0);
    partial_commit(&partial);
}

// The length of the output's name within a hidden one, or 0 if `entry` is none.
static int parse_name(const char *entry, bool *of_this_host) {
    const char *mark = strrchr(entry, '.');
    if (entry[0] != '.' || mark <= entry + 1 || !text_starts_with(mark, MARK)) {
        return 0;
    }
    const char *number = mark + strlen(MARK), *host = number + strspn(number, "0123456789");
    bool has_host =
        host[0] == '-' && strlen(host) == 9 && strspn(host + 1, "0123456789abcdef") == 8;
    *of_this_host = !has_host || strtoul(host + 1, NULL, 16) == host_hash();
    return host > number && (has_host || !*host) ? (int)(mark - entry - 1) : 0;
}

bool partial_is_name(const char *entry) {
    bool of_this_host;
    return parse_name(entry, &of_this_host) > 0;
}

static void remove_if_abandoned(const char *path, bool of_this_host) {
    struct stat status;
    if (lstat(path, &status) != 0) {
        return;
    }
    if (!S_ISREG(status.st_mode)) {
        file_remove(path);
        return;
    }
    int descriptor = file_open(path, O_RDWR);
    if (descriptor < 0) {
        return;
    }
    LockResult result = lock_try(descriptor, LOCK_FOR_WRITING);
    bool idle = time(NULL) - status.st_mtime > IDLE_SECONDS;
    if (result != LOCK_BUSY && (idle || (of_this_host && result == LOCK_TAKEN))) {
        unlink(path);
    }
    file_close(descriptor);
}

void partial_sweep(const char *directory, bool (*is_ours)(const char *name, const void *context),
                   const void *context) {
    DIR *entries = opendir(directory);
    for (struct dirent *entry; entries && (entry = readdir(entries));) {
        bool of_this_host;
        int length = parse_name(entry->d_name, &of_this_host);
        if (length > 0) {
            AUTO_FREE char *name = text_format("%.*s", length, entry->d_name + 1);
            AUTO_FREE char *path = text_format("%s/%s", directory, entry->d_name);
            if (is_ours(name, context)) {
                remove_if_abandoned(path, of_this_host);
            }
        }
    }
    if (entries) {
        closedir(entries);
    }
}

static bool is_name_of(const char *name, const void *target) {
    return strncmp(name, file_name_of(target), KEPT_NAME_BYTES) == 0;
}

void partial_sweep_one(const char *target) {
    AUTO_FREE char *directory = file_directory_of(target);
    partial_sweep(directory, is_name_of, target);
}
