// A fuzz target is NAME_fuzz.c, with a corpus in the directory NAME. scripts/fuzz.sh runs it under
// libFuzzer, and CTest replays its corpus.
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);
