// An input is a run's config.yaml, metrics.jsonl and summary.json, and perhaps another run's
// summary, with MARK between them. It is refused as bad input, or gives a report with a page, on
// both runs and on the first before it finished.
#include "app/cli/commands/commands.h"
#include "runtime/base/files.h"
#include "tests/fuzz/target.h"

#define MARK "\n--file--\n"

static void report(void *arguments) {
    command_report.run(arguments);
}

// Returns its directory.
static char *write_run(const char *name, const char *keys, Cell config, Cell metrics,
                       Cell summary) {
    char *whole = text_format("%s%.*s", keys, (int)config.length, config.at);
    target_write(text_format("runs/%s/config.yaml", name), cell_of(whole));
    target_write(text_format("runs/%s/metrics.jsonl", name), metrics);
    char *path = target_write(text_format("runs/%s/summary.json", name), summary);
    if (summary.length == 0) {
        file_remove(path);
    }
    return file_directory_of(path);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    AUTO_SCOPE;
    REQUIRE(freopen("/dev/null", "w", stdout));
    Cell rest = {.at = (const char *)bytes, .length = count};
    Cell config = target_split(&rest, MARK), metrics = target_split(&rest, MARK);
    Cell summary = target_split(&rest, MARK);
    write_run("running", "", config, metrics, cell_of(""));
    write_run("done", "", config, metrics, summary);
    char *runs = file_directory_of(write_run("other", "optimizer: {lr: 0.5}\n", config, metrics,
                                             rest.length ? rest : summary));
    char *page = text_format("%s.html", runs);
    file_remove(page);
    target_accepts(report, &(Arguments){.command = &command_report,
                                        .comm = &comm_alone,
                                        .operands = names_of((const char *[]){runs, NULL}),
                                        .options = names_of((const char *[]){"--output", NULL}),
                                        .values = names_of((const char *[]){page, NULL})});
    return 0;
}
