#include "tests/support/click_log.h"

#include "runtime/base/json.h"
#include "runtime/base/partial.h"
#include "tests/support/check.h"

const char click_log_config[] =
    "data: {label: clicked, dense: [price], sparse: [user, item], bags: [tags]}\n"
    "model: {embedding_dim: 4, bottom_mlp: [4], top_mlp: [8]}\n"
    "embedding: {scale: 0.3, modulus: 100003}\n" // which spares each run a count of its ids
    "optimizer: {lr: 0.1}\n"
    "train: {device: cpu, batch_size: 32}\n";

DlrmData click_log_make(int64_t rows, uint64_t seed) {
    Dice dice = {seed};
    const char **users = NEW(const char *, rows), **tags = NEW(const char *, 3 * rows);
    int64_t *items = NEW(int64_t, rows), *clicks = NEW(int64_t, rows);
    int64_t *offsets = NEW(int64_t, rows + 1);
    double *prices = NEW(double, rows);
    for (int64_t row = 0; row < rows; row++) {
        int user = dice_between(&dice, 0, 20), cents = dice_between(&dice, -500, 5000);
        users[row] = user ? text_format("\u00fc%d", user) : NULL;
        items[row] = dice_between(&dice, 1, 30);
        prices[row] = cents < 0 ? NAN : cents / 100.0;
        clicks[row] = dice_between(&dice, 0, 40) < items[row];
        offsets[row + 1] = offsets[row] + dice_between(&dice, 0, 3);
        for (int64_t i = offsets[row]; i < offsets[row + 1]; i++) {
            tags[i] = text_format("tag%d", dice_between(&dice, 1, 9));
        }
    }
    DlrmColumn columns[] = {[LOG_USER] = {.name = "user", .texts = users},
                            [LOG_ITEM] = {.name = "item", .integers = items},
                            [LOG_PRICE] = {.name = "price", .numbers = prices},
                            [LOG_TAGS] = {.name = "tags", .texts = tags, .offsets = offsets},
                            [LOG_CLICKED] = {.name = "clicked", .integers = clicks}};
    return (DlrmData){
        .columns = memory_copy(columns, sizeof columns), .column_count = LOG_COLUMNS, .rows = rows};
}

DlrmData click_log_write(const DlrmData *log, const char *name) {
    const DlrmColumn *columns = log->columns, *tags = &columns[LOG_TAGS];
    Text text = {0};
    text_add(&text, "user,item,price,tags,clicked\n");
    for (int64_t row = 0; row < log->rows; row++) {
        const char *user = columns[LOG_USER].texts[row];
        double price = columns[LOG_PRICE].numbers[row];
        text_add(&text, "%s,%lld,%s,", user ? user : "", (long long)columns[LOG_ITEM].integers[row],
                 isnan(price) ? "" : text_format("%.2f", price));
        for (int64_t i = tags->offsets[row]; i < tags->offsets[row + 1]; i++) {
            text_add(&text, "%s%s", i > tags->offsets[row] ? "|" : "", tags->texts[i]);
        }
        text_add(&text, ",%lld\n", (long long)columns[LOG_CLICKED].integers[row]);
    }
    const char **paths = NEW(const char *, 2);
    paths[0] = text_format("%s/%s", check_directory(), name);
    partial_write_whole(paths[0], text.chars, text.length);
    return (DlrmData){.paths = paths};
}

const char *click_log_result(DlrmRun *run, const char *key) {
    Json *value = json_get(json_parse(run->summary, strlen(run->summary)), key);
    CHECK_THAT(value, "%s lacks %s", run->summary, key);
    dlrm_run_free(run);
    return json_line(value);
}
