#include "data/text/sparse_formats.h"

#include "data/rows/cells.h"

#define NUMBER_SIGNS "0123456789.,+-eE"

typedef enum LineKind { LINE_LIBSVM, LINE_LIBFFM, LINE_NEITHER, LINE_EITHER } LineKind;

// index:value, or field:index:value, where the first two may be names. 10:30 may be a time.
static LineKind word_kind(const char *word, size_t length, bool alone) {
    const char *first = memchr(word, ':', length), *last = memrchr(word, ':', length);
    size_t value = last ? (size_t)(word + length - last - 1) : 0;
    if (value == 0 || first == word || strspn(last + 1, NUMBER_SIGNS) != value ||
        (alone && value == 2 && strspn(last + 1, "0123456789") == 2)) {
        return LINE_NEITHER;
    }
    if (first == last) {
        bool numbered = word + strspn(word, "0123456789") == first;
        return numbered || text_starts_with(word, "qid:") ? LINE_LIBSVM : LINE_NEITHER;
    }
    bool three = last > first + 1 && memchr(first + 1, ':', (size_t)(last - first)) == last;
    return three && strcspn(word, ",;|") >= length ? LINE_LIBFFM : LINE_NEITHER;
}

static const char *after_word(const char *word) {
    const char *end = word + strcspn(word, " \t\r\n");
    return end + strspn(end, " \t");
}

static bool ends_line(const char *at) {
    return strchr("#\r\n", *at);
}

// A comment, or a label without features, may be of either.
static LineKind line_kind(const char *line) {
    line += strspn(line, " \t");
    if (ends_line(line)) {
        return LINE_EITHER;
    }
    if (strspn(line, NUMBER_SIGNS) != strcspn(line, " \t\r\n")) {
        return LINE_NEITHER;
    }
    LineKind kind = LINE_EITHER;
    for (const char *word = after_word(line); !ends_line(word); word = after_word(word)) {
        LineKind own = word_kind(word, strcspn(word, " \t\r\n"),
                                 kind == LINE_EITHER && ends_line(after_word(word)));
        if (own == LINE_NEITHER || (kind != LINE_EITHER && kind != own)) {
            return LINE_NEITHER;
        }
        kind = own;
    }
    return kind;
}

// A first line of neither is a table's header.
void sparse_formats_refuse(const char *text, size_t length, const char *name) {
    int lines[LINE_EITHER + 1] = {0};
    for (const char *at = text; at < text + length; at = (char *)rawmemchr(at, '\n') + 1) {
        LineKind kind = line_kind(at);
        if (kind == LINE_NEITHER && lines[LINE_LIBSVM] + lines[LINE_LIBFFM] == 0 &&
            strspn(at, NUMBER_SIGNS) == 0) {
            return;
        }
        lines[kind]++;
    }
    bool libsvm = lines[LINE_LIBSVM] > lines[LINE_LIBFFM];
    if (lines[libsvm ? LINE_LIBSVM : LINE_LIBFFM] > lines[LINE_NEITHER]) {
        fail(
            EXIT_INPUT,
            "%s: this is the %s format, with %s; write it as a table, with a column for each field",
            name, libsvm ? "libsvm" : "libffm", libsvm ? "index:value" : "field:index:value");
    }
}
