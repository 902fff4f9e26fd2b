// Files and directories. A function without a result ends the job, naming the path, if it fails.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool file_exists(const char *path);
bool file_is_directory(const char *path);

// The whole file with a NUL after it, to be freed. A missing file, or one of more than `limit`
// bytes, is bad input.
char *file_read(const char *path, size_t limit, size_t *length);

// Exactly `bytes` at `offset` of an open file. `path` is for the message.
void file_read_at(int descriptor, const char *path, void *buffer, size_t bytes, int64_t offset);
void file_write_at(int descriptor, const char *path, const void *buffer, size_t bytes,
                   int64_t offset);

// An output appears whole or not at all: write a file or directory at the name that file_begin
// returns, beside `path`, then hand both to file_commit, which syncs, renames and frees the name.
// A failure in between removes it.
char *file_begin(const char *path);
void file_commit(char *partial, const char *path);

// file_begin, one write and file_commit.
void file_write(const char *path, const void *bytes, size_t count);

void file_sync(const char *path);           // a file's content or a directory's entries
void file_make_directory(const char *path); // with its parents; it may exist
void file_remove(const char *path);         // a file or a tree, if it is there; never fails
int64_t file_free_bytes(const char *directory);
