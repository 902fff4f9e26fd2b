// Users' text, made harmless for a terminal or a page.
#pragma once

#include "runtime/base/text.h"

// Control characters and bytes that are not UTF-8 become U+FFFD.
void markup_add_plain(Text *text, const char *string);

// The same, escaped for HTML text or a quoted attribute.
void markup_add_html(Text *html, const char *string);

// <tag>string</tag>
void markup_add_element(Text *html, const char *tag, const char *string);

// Adds the attributes of an element that has a group's colour, and the classes `others`.
void markup_add_group(Text *html, int group, const char *others);
