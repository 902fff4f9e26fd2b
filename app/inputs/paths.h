#pragma once

#include "runtime/text.h"

// The files that paths, globs and directories name, with numbers in natural order. A name that
// yields no file is bad input. "-" and generated data pass as they are.
Names paths_expand(const Names *patterns);

// Whether `path` is one of the files, under any name.
bool paths_include(const Names *files, const char *path);

// Refuses a data file's path if writing it would replace an input, a device or a file of another
// kind: a slip in the arguments must not cost the user a file.
void paths_check_output(const char *output, const Names *inputs);
