#include "app/proposal/names.h"

#include "runtime/base/text.h"

#include <ctype.h>
#include <string.h>

// Each word stands between blanks.
static const char *const vocabulary[] = {
    [MEANS_LABEL] =
        " label labels click clicked clk isclick isclicked target conversion converted ",
    [MEANS_OUTCOME] = " y class label labels target click clicked clk conversion converted outcome "
                      "result response purchase purchased buy bought ordered reordered like liked "
                      "installed attributed churn churned fraud survived accepted relevant "
                      "relevance feedback action event ",
    [MEANS_CLASS] = " label labels class category cat genre type topic ",
    [MEANS_RATING] = " rating ratings stars star overall score grade ",
    [MEANS_ATTRIBUTE] =
        " gender sex male female married weekend isweekend holiday mobile device os "
        "platform new member premium adult ",
    [MEANS_ID] = " id idx key asin sku isbn uuid guid hash ",
    [MEANS_ENTITY] = " user userid uid item itemid iid movie movieid product productid customer "
                     "member visitor author reviewer song track artist video article book shop "
                     "seller merchant ad adgroup campaign brand site app device asin sku isbn ",
    [MEANS_CATEGORY] =
        " category cate cat code type zip zipcode postcode country city region state province c ",
    [MEANS_AMOUNT] = " age price cost count cnt amount total hours days years length duration "
                     "seconds minutes score rate ratio clicks views income salary revenue "
                     "distance quantity ",
    [MEANS_TIME] = " time timestamp ts date datetime epoch created updated unix at ",
    [MEANS_LIST] = " tags genres keywords categories items ids history hist sequence seq list "
                   "interests topics tokens skills ",
};

// The name's words in lower case, each between blanks.
static char *words_of(const char *name) {
    Text words = {0};
    text_add(&words, " ");
    for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
        if (isalpha(*c)) {
            bool last = !isalpha(c[1]) || (islower(*c) && isupper(c[1]));
            text_add(&words, "%c%s", tolower(*c), last ? " " : "");
        }
    }
    return words.chars;
}

static bool has_any(const char *words, const char *wanted) {
    for (const char *end; (end = strchr(words + 1, ' ')); words = end) {
        if (memmem(wanted, strlen(wanted), words, (size_t)(end - words) + 1)) {
            return true;
        }
    }
    return false;
}

static const char *last_word(const char *words) {
    const char *blank = memrchr(words, ' ', strlen(words) - 1);
    return blank ? blank : words;
}

bool name_means(const char *name, Meaning meaning) {
    AUTO_FREE char *words = words_of(name);
    const char *own = vocabulary[meaning], *last = last_word(words);
    switch (meaning) {
    case MEANS_LABEL:
        return has_any(last, own) && !strpbrk(name, "0123456789") &&
               (last == words || (text_starts_with(words, " is ") && last == words + 3));
    case MEANS_ID:
        return has_any(last, own) ||
               (text_ends_with(last, "id ") &&
                !has_any(last, " bid paid prepaid unpaid valid invalid grid android hybrid mid "));
    case MEANS_AMOUNT: // item_number is an id, and num_items is not
        if (has_any(last, " level group bucket bin range code type ")) {
            return false;
        }
        return has_any(words, own) || TEXT_ANY(text_starts_with, words, " num ", " n ") ||
               (has_any(words, " num number size i int ") &&
                !has_any(words, vocabulary[MEANS_ENTITY]));
    default:
        return has_any(words, own);
    }
}
