// Files and directories. A function without a result ends the job, naming the path, if it fails.
#pragma once

#include "runtime/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool file_exists(const char *path);
bool file_exists_in(const char *directory, const char *name);
bool file_is_directory(const char *path);
char *file_link_target(const char *path); // to be freed; NULL unless it is a symbolic link

// The whole file with a NUL after it, to be freed. A missing file, or one of more than `limit`
// bytes, is bad input.
char *file_read(const char *path, size_t limit, size_t *length);

// Exactly `bytes` at `offset` of an open file. `path` is for the message.
void file_read_at(int descriptor, const char *path, void *buffer, size_t bytes, int64_t offset);
void file_write_at(int descriptor, const char *path, const void *buffer, size_t bytes,
                   int64_t offset);

// An output appears whole or not at all: write a file or directory at the name that file_begin
// returns, beside `path`, then hand both to file_commit, which syncs, renames and frees the name.
// A failure in between removes it. Only a file, a directory or a link to one is ever replaced.
char *file_begin(const char *path);
void file_commit(char *partial, const char *path);

// file_begin, one write and file_commit.
void file_write(const char *path, const void *bytes, size_t count);

void file_sync(const char *path);           // a file's content or a directory's entries
void file_make_directory(const char *path); // with its parents; it may exist
void file_remove(const char *path);         // a file or a tree, if it is there; never fails
int64_t file_free_bytes(const char *directory);

int64_t file_size(const char *path);       // -1 if it is not there
char *file_directory_of(const char *path); // to be freed
const char *file_name_of(const char *path);

// The paths of a directory's entries that are not hidden, with numbers in natural order.
Names file_list(const char *directory);

// Opens a file that the user named, for reading. Anything else is bad input.
int file_open_input(const char *path);

// A file that the program installs, such as "configs" or "helpers/x.py", found from the program's
// own place. To be freed.
char *file_installed(const char *name);

// Creates or empties a file. Messages call it `name`.
int file_create(const char *path, const char *name);

// A file in `directory` that vanishes when it is closed or the process ends.
int file_create_unnamed(const char *directory);
