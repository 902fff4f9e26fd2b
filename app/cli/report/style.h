// The page's style sheet.
#pragma once

#include "runtime/base/text.h"

// Groups take the colours in turn, and then again with dashed lines.
enum { STYLE_COLOURS = 8, STYLE_DASHES = 3 };

void style_add(Text *html, int groups);
