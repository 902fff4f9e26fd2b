#include "runtime/base/files.h"

#include "runtime/base/heartbeat.h"
#include "runtime/base/units.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static void close_descriptor(void *descriptor, UNUSED void *unused) {
    close((int)(intptr_t)descriptor);
}

static void *as_resource(int descriptor) {
    return (void *)(intptr_t)descriptor; // NOLINT(performance-no-int-to-ptr)
}

int file_hold(int descriptor) {
    if (descriptor >= 0) {
        scope_hold(scope_current(), close_descriptor, as_resource(descriptor), NULL);
    }
    return descriptor;
}

int file_open(const char *path, int flags) {
    return file_hold(open(path, flags | O_CLOEXEC, 0666));
}

int file_close(int descriptor) {
    scope_forget(close_descriptor, as_resource(descriptor));
    return descriptor < 0 ? 0 : close(descriptor);
}

char *file_real_path(const char *path) {
    char resolved[PATH_MAX];
    return text_copy(realpath(path, resolved));
}

char *file_expand_home(const char *path) {
    const char *home = getenv("HOME");
    return home && text_starts_with(path, "~/") ? text_format("%s%s", home, path + 1)
                                                : text_copy(path);
}

void file_fail_to_read(const char *path) {
    int cause = errno;
    bool by_name = cause == ENOENT || cause == EACCES || cause == EISDIR || cause == ENOTDIR ||
                   cause == ELOOP || cause == ENAMETOOLONG;
    fail(by_name ? EXIT_INPUT : EXIT_ERROR, "%s: %s%s%s", path,
         by_name ? "" : "cannot read: ", strerror(cause),
         cause == EMFILE ? "; raise `ulimit -n`, or join the files with `dlrm convert`" : "");
}

void file_fail_to_write(const char *path) {
    fail(EXIT_ERROR, "%s: cannot write: %s", path, strerror(errno));
}

bool file_is_absent(const char *path) {
    struct stat status;
    bool found = stat(path, &status) == 0;
    if (!found && errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG) {
        file_fail_to_read(path);
    }
    return !found;
}

bool file_is_absent_in(const char *directory, const char *name) {
    AUTO_FREE char *path = text_format("%s/%s", directory, name);
    return file_is_absent(path);
}

FileId file_id(const char *path) {
    struct stat status = {0};
    stat(path, &status);
    return (FileId){.device = status.st_dev, .inode = status.st_ino};
}

int file_id_compare(const void *left, const void *right) {
    return memcmp(left, right, sizeof(FileId));
}

bool file_is_same(const char *path, const char *other) {
    FileId a = file_id(path), b = file_id(other);
    return a.inode != 0 && file_id_compare(&a, &b) == 0;
}

bool file_is_at(int descriptor, const char *path) {
    struct stat status;
    FileId there = file_id(path);
    return fstat(descriptor, &status) == 0 && status.st_dev == there.device &&
           status.st_ino == there.inode;
}

bool file_exists(const char *path) {
    return file_size(path) >= 0;
}

char *file_link_target(const char *path) {
    char target[4096];
    ssize_t length = readlink(path, target, sizeof target);
    return length < 0 ? NULL : text_format("%.*s", (int)length, target);
}

bool file_is_directory(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

int64_t file_size(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : -1;
}

char *file_directory_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? text_format("%.*s", (int)(slash - path) + (slash == path), path)
                 : text_copy(".");
}

const char *file_name_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *file_without_end_slashes(const char *path) {
    char *plain = text_copy(path);
    for (size_t end = strlen(plain); end > 1 && plain[end - 1] == '/'; end--) {
        plain[end - 1] = '\0';
    }
    return plain;
}

char *file_unused_name(const char *path) {
    struct stat status;
    for (int number = 1;; number++) {
        char *name = text_format("%s.%d", path, number);
        if (lstat(name, &status) != 0) {
            return name;
        }
        memory_free(name);
    }
}

Names file_list(const char *directory) {
    struct dirent **entries;
    int count = scandir(directory, &entries, NULL, versionsort);
    if (count < 0) {
        file_fail_to_read(directory);
    }
    Names paths = {0};
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.') {
            AUTO_FREE char *path = text_format(
                "%s%s%s", directory, text_ends_with(directory, "/") ? "" : "/", entries[i]->d_name);
            names_add(&paths, path);
        }
        free(entries[i]);
    }
    free(entries);
    return paths;
}

int file_open_input(const char *path) {
    int descriptor = file_open(path, O_RDONLY);
    if (descriptor < 0 || file_is_directory(path)) {
        errno = descriptor < 0 ? errno : EISDIR;
        file_fail_to_read(path);
    }
    return descriptor;
}

char *file_read(const char *path, size_t limit, size_t *length) {
    int descriptor = file_open_input(path);
    Text text = {0};
    char block[1 << 14];
    ssize_t count;
    do {
        count = read(descriptor, block, sizeof block);
        if (count < 0 && errno != EINTR) {
            file_fail_to_read(path);
        }
        text_add_bytes(&text, block, count > 0 ? (size_t)count : 0);
    } while (count != 0 && text.length <= limit);
    file_close(descriptor);
    if (text.length > limit) {
        fail(EXIT_INPUT, "%s: the file is larger than the limit of %s", path,
             text_bytes((double)limit).chars);
    }
    if (length) {
        *length = text.length;
    }
    return text.chars;
}

Text file_read_start(const char *path, size_t bytes) {
    Text text = {.chars = memory_alloc(bytes + 1, 1), .capacity = bytes + 1};
    struct stat status;
    if (!file_is_absent(path) && stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
        int descriptor = file_open_input(path);
        ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, text.chars, bytes));
        if (count < 0) {
            file_fail_to_read(path);
        }
        text.length = (size_t)count;
        file_close(descriptor);
    }
    return text;
}

bool file_starts_with(const char *path, const char *prefix) {
    AUTO(text_free) Text start = file_read_start(path, strlen(prefix));
    return strcmp(start.chars, prefix) == 0;
}

void file_read_at(int descriptor, const char *path, void *buffer, size_t bytes, int64_t offset) {
    for (size_t done = 0; done < bytes;) {
        ssize_t count =
            pread(descriptor, (char *)buffer + done, bytes - done, offset + (off_t)done);
        if (count == 0) {
            fail(EXIT_INPUT, "%s: the file ends early; it is cut short or damaged", path);
        }
        if (count < 0 && errno != EINTR) {
            file_fail_to_read(path);
        }
        done += count > 0 ? (size_t)count : 0;
    }
}

void file_write_at(int descriptor, const char *path, const void *buffer, size_t bytes,
                   int64_t offset) {
    for (size_t done = 0; done < bytes;) {
        ssize_t count =
            pwrite(descriptor, (const char *)buffer + done, bytes - done, offset + (off_t)done);
        if (count < 0 && errno != EINTR) {
            file_fail_to_write(path);
        }
        done += count > 0 ? (size_t)count : 0;
    }
}

int file_create(const char *path) {
    int descriptor = file_open(path, O_RDWR | O_CREAT | O_TRUNC);
    if (descriptor < 0) {
        file_fail_to_write(path);
    }
    return descriptor;
}

void file_rename(const char *from, const char *to) {
    if (rename(from, to) != 0) {
        file_fail_to_write(to);
    }
}

int file_create_unnamed(const char *directory) {
    file_make_directory(directory);
    AUTO_FREE char *path = text_format("%s/.scratch-XXXXXX", directory);
    int descriptor = file_hold(mkostemp(path, O_CLOEXEC));
    if (descriptor < 0) {
        file_fail_to_write(directory);
    }
    unlink(path);
    return descriptor;
}

void file_sync(const char *path) {
    int descriptor = file_open(path, O_RDONLY);
    if (descriptor < 0 || (fsync(descriptor) != 0 && errno != EINVAL)) {
        file_fail_to_write(path);
    }
    file_close(descriptor);
    heartbeat_tick();
}

void file_make_directory(const char *path) {
    AUTO_FREE char *prefix = text_format("%s/", path);
    for (char *slash = prefix; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(prefix, 0777) != 0) {
            int cause = errno;
            if (!file_is_directory(prefix)) {
                bool in_the_way = cause == EEXIST || cause == ENOTDIR;
                fail(in_the_way ? EXIT_INPUT : EXIT_ERROR, "%s: cannot make this directory: %s",
                     prefix, in_the_way ? "a file is in the way" : strerror(cause));
            }
        }
        *slash = '/';
    }
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        UNUSED struct FTW *walk) {
    remove(path);
    return 0;
}

void file_remove(const char *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

int64_t file_free_bytes(const char *directory) {
    struct statvfs status;
    if (statvfs(directory, &status) != 0 || status.f_blocks == 0) {
        return INT64_MAX;
    }
    return (int64_t)status.f_bavail * (int64_t)status.f_frsize;
}
