#include "data/text/separator.h"

// A way to split the text, and how well it fits.
typedef struct Candidate {
    Syntax syntax;
    TextSample sample;
    int names; // twice the wanted ones that it finds, and 1 for a line of the right width
    int votes; // the lines that agree on a width
} Candidate;

static Candidate try_syntax(Syntax syntax, const char *text, size_t length, const Names *wanted,
                            const ImportSpec *spec) {
    int found, votes;
    syntax.no_quotes = spec->quotes == QUOTES_NONE;
    TextSample sample = text_sample_take(text, length, &syntax);
    int width = text_sample_width(&sample, 0, &votes);
    if (spec->quotes == QUOTES_AUTO && !TEXT_ANY(text_equals, syntax.separator, ",", ";") &&
        width > 1 && memchr(text, '"', length)) {
        syntax.width = width;
        text_sample_drop(&sample);
        sample = text_sample_take(text, length, &syntax);
        width = text_sample_width(&sample, 0, &votes);
    }
    int header = text_sample_find_names(&sample, wanted, &found);
    // A header of one name stands over one column, whatever the cells below it hold.
    bool fits = header >= 0 ? sample.records[header].count == width
                            : width > 1 && spec->columns.count == width;
    return (Candidate){.syntax = syntax,
                       .sample = sample,
                       .names = 2 * found + fits,
                       .votes = width > 1 ? votes : 0};
}

// The wanted names decide, and then how many lines agree on a width. In a tie the earlier
// candidate wins, as commas and bars also occur inside cells. Blanks occur there so often that they
// must fit far better than any sign.
Syntax separator_detect(const char *text, size_t length, const Names *wanted,
                        const ImportSpec *spec, TextSample *sample) {
    static const Syntax usual[] = {
        {"\t"}, {";"}, {","}, {"::"}, {"|"}, {" "}, {" ", .aligned = true}};
    const Syntax given[] = {{spec->separator}, {" ", .aligned = true}};
    const Syntax *syntaxes = spec->separator ? given : usual;
    int count = !spec->separator ? COUNT_OF(usual) : text_equals(spec->separator, " ") ? 2 : 1;
    Candidate best = {.names = -1};
    for (const Syntax *syntax = syntaxes; syntax < syntaxes + count; syntax++) {
        if (syntax > syntaxes &&
            !memmem(text, length, syntax->separator, strlen(syntax->separator))) {
            continue;
        }
        Candidate tried = try_syntax(*syntax, text, length, wanted, spec);
        bool handicap =
            *syntax->separator == ' ' && syntax > syntaxes && *best.syntax.separator != ' ';
        bool better =
            tried.names > best.names ||
            (tried.names == best.names && tried.votes > best.votes * (handicap ? 2 : 1) &&
             (!handicap || 10 * tried.votes >= 9 * tried.sample.count -
                                                   10 * MIN(MOST_TITLE_LINES, tried.votes / 4)));
        text_sample_drop(better ? &best.sample : &tried.sample);
        best = better ? tried : best;
    }
    *sample = best.sample;
    return best.syntax;
}
