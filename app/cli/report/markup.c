#include "app/cli/report/markup.h"

#include "app/cli/report/style.h"

#include <string.h>

static void add_text(Text *text, const char *string, const char *escaped) {
    while (*string) {
        const unsigned char *c = (const unsigned char *)string;
        int bytes = text_character_bytes(string);
        if (bytes == 0 || c[0] < ' ' || c[0] == 0x7f || (c[0] == 0xc2 && c[1] < 0xa0)) {
            text_add(text, "\uFFFD");
        } else if (strchr(escaped, *string)) {
            text_add(text, "&#%d;", *string);
        } else {
            text_add_bytes(text, string, (size_t)bytes);
        }
        string += bytes ? bytes : 1;
    }
}

void markup_add_plain(Text *text, const char *string) {
    add_text(text, string, "");
}

void markup_add_html(Text *html, const char *string) {
    add_text(html, string, "<>&\"'");
}

void markup_add_element(Text *html, const char *tag, const char *string) {
    text_add(html, "<%s>", tag);
    markup_add_html(html, string);
    text_add(html, "</%s>", tag);
}

void markup_add_group(Text *html, int group, const char *others) {
    text_add(html, " class=\"%s g%d c%d d%d\"", others, group, group % STYLE_COLOURS,
             group / STYLE_COLOURS % STYLE_DASHES);
}
