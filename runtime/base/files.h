// Files and directories. A function without a result fails with a message that names the path.
#pragma once

#include "runtime/base/names.h"

// These fail with the cause in errno. A path that is wrong or forbidden is bad input.
__attribute__((noreturn)) void file_fail_to_read(const char *path);
__attribute__((noreturn)) void file_fail_to_write(const char *path);

// Whether there surely is no such file. If a permission or a fault hides that, it fails.
bool file_is_absent(const char *path);
bool file_is_absent_in(const char *directory, const char *name);

// These never fail: what cannot be seen is not there.
bool file_exists(const char *path);
bool file_is_directory(const char *path);
char *file_link_target(const char *path); // to be freed; NULL unless it is a symbolic link

// A file, under whichever name. It is {0} for none.
typedef struct FileId {
    uint64_t device, inode;
} FileId;

FileId file_id(const char *path);
int file_id_compare(const void *left, const void *right); // for qsort and bsearch
bool file_is_same(const char *path, const char *other);
bool file_is_at(int descriptor, const char *path);

// The whole file with a NUL after it, to be freed. A missing file, or one of more than `limit`
// bytes, is bad input.
char *file_read(const char *path, size_t limit, size_t *length);

// Up to `bytes` from the start of a file, which are none unless it is a regular one.
Text file_read_start(const char *path, size_t bytes);
bool file_starts_with(const char *path, const char *prefix);

// Exactly `bytes` at `offset` of an open file. `path` is for the message.
void file_read_at(int descriptor, const char *path, void *buffer, size_t bytes, int64_t offset);
void file_write_at(int descriptor, const char *path, const void *buffer, size_t bytes,
                   int64_t offset);

void file_rename(const char *from, const char *to);
void file_sync(const char *path);           // a file's content or a directory's entries
void file_make_directory(const char *path); // with its parents; it may exist
void file_remove(const char *path);         // a file or a tree, if it is there; never fails
int64_t file_free_bytes(const char *directory);

int64_t file_size(const char *path);       // -1 if it is not there
char *file_directory_of(const char *path); // to be freed
const char *file_name_of(const char *path);
char *file_without_end_slashes(const char *path); // to be freed

// The first of PATH.1, PATH.2... that is free. To be freed.
char *file_unused_name(const char *path);

// The paths of a directory's entries that are not hidden, with numbers in natural order.
Names file_list(const char *directory);

// The current scope holds these descriptors until file_close. -1 is a failure, with errno set.
int file_open(const char *path, int flags);
int file_hold(int descriptor);
int file_close(int descriptor); // or -1

char *file_real_path(const char *path); // to be freed; NULL if it leads nowhere

// A copy in which a leading ~/ is the home directory.
char *file_expand_home(const char *path);

// Opens a file that the user named, for reading. Anything else is bad input.
int file_open_input(const char *path);

// A file that the program installs, such as "configs" or "helpers/x.py", found from the place of
// the program or library that has this code. To be freed.
char *file_installed(const char *name);

// The Python for helpers that DLRM_PYTHON or else file_set_python has named, or NULL. To be freed.
char *file_python(void);
void file_set_python(const char *program);

// Creates or empties a file.
int file_create(const char *path);

// A file in `directory` that vanishes when it is closed or the process ends.
int file_create_unnamed(const char *directory);
