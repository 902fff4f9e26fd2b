#pragma once

#include "runtime/base/names.h"

// The files that paths, globs and directories name, with numbers in natural order. A name that
// yields no file is bad input. "-" and generated data pass as they are.
Names paths_expand(const Names *patterns);
