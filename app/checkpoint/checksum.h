// CRC-32, as zlib computes it, of data that is handled in pieces.
#pragma once

#include "app/checkpoint/manifest.h"

FileRecord checksum_of(const void *bytes, size_t count);

// The record of `first` followed by `second`.
FileRecord checksum_join(FileRecord first, FileRecord second);

// Of a range of an open file. `path` is for messages. Any thread may call it.
FileRecord checksum_of_range(int descriptor, const char *path, int64_t offset, int64_t bytes);

// Collective. Reads a checkpoint's array files once, shared among ranks and threads. Returns NULL,
// or a message that names a damaged file, to be freed.
char *checksum_verify(const Comm *comm, const char *directory, const Manifest *manifest);
