// A text splits into the same records wherever a read ends, with any separator and any quotes.
#include "data/text/encoding.h"
#include "data/text/records.h"
#include "runtime/base/random.h"
#include "tests/support/check.h"

enum { MOST_BYTES = 60 };

// Adds the records of a piece to a hash.
static uint64_t add_records(uint64_t hash, const char *text, size_t length, const Syntax *syntax) {
    AUTO_SCOPE;
    char *piece = memcpy(NEW(char, length + TEXT_PADDING), text, length);
    Record record = {0};
    for (const char *at = piece; at < piece + length;) {
        at = record_split(&record, at, piece + length, syntax);
        hash = hash_pair(hash, 2 * record.lines + (record.fault != NULL));
        for (int c = 0; c < record.count; c++) {
            hash = random_seed_for(
                hash, text_format("%.*s", (int)record.cells[c].length, record.cells[c].at));
        }
    }
    return hash;
}

static void check_cuts(Dice *dice) {
    static const Syntax syntaxes[] = {{","}, {"\t"}, {"::"}, {" "}, {" ", .aligned = true}};
    Syntax syntax = syntaxes[dice_between(dice, 0, COUNT_OF(syntaxes) - 1)];
    syntax.no_quotes = dice_between(dice, 0, 9) == 0;
    syntax.width = dice_between(dice, 0, 3);
    const char *parts[] = {
        syntax.separator, syntax.separator, "\"", "\"", "\n", "\r\n", " ", "a", ":"};
    AUTO(text_free) Text text = {0};
    for (int bytes = dice_between(dice, 1, MOST_BYTES); (int)text.length < bytes;) {
        text_add(&text, "%s", parts[dice_between(dice, 0, COUNT_OF(parts) - 1)]);
    }
    text_add(&text, "\n");
    uint64_t expected = add_records(0, text.chars, text.length, &syntax);
    for (size_t read = 1; read <= text.length; read++) {
        AUTO_FREE char *start = memcpy(NEW(char, read + TEXT_PADDING), text.chars, read);
        size_t whole = records_whole(start, read, &syntax);
        uint64_t first = add_records(0, text.chars, whole, &syntax);
        CHECK_THAT(add_records(first, text.chars + whole, text.length - whole, &syntax) == expected,
                   "a read of %zu bytes, with '%s' and width %d, cuts at %zu:\n%s", read,
                   syntax.separator, syntax.width, whole, text.chars);
    }
}

int main(void) {
    Dice dice = {1};
    for (int round = 0; round < 5000; round++) {
        check_cuts(&dice);
    }
    return 0;
}
