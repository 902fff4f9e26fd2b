// Training through the library on all ranks of a job. What fails or stops on the last rank does so
// on all, and the job goes on. With an argument, the test starts and ends MPI itself, and trains on
// the lazy device.
#include "app/library/job.h"
#include "runtime/base/files.h"
#include "tests/support/check.h"
#include "tests/support/click_log.h"
#include "tests/support/devices/lazy.h"

#include <mpi.h>
#include <stdlib.h>

enum { ROWS = 200, STEPS = 14 };

static int rank, ranks, messages;
static bool is_last;
static char *directory; // rank 0's
static DlrmData clicks;

// As in the program: Open MPI's plugins leak.
int __lsan_is_turned_off(void); // NOLINT(bugprone-reserved-identifier)
int __lsan_is_turned_off(void) {
    return ranks > 1;
}

static void count_message(UNUSED void *unused, UNUSED DlrmLevel level, UNUSED const char *text) {
    messages++;
}

// What one rank does, once it has come to a step.
typedef struct Mishap {
    bool here, fails; // else it asks to stop
    int64_t step;
} Mishap;

static const Mishap none;

static int cause_mishap(void *context, const DlrmProgress *progress) {
    const Mishap *mishap = context;
    bool due = mishap->here && progress->step >= mishap->step;
    if (due && mishap->fails) {
        fail(EXIT_ERROR, "a made-up fault");
    }
    return due;
}

static DlrmStatus train(const char *name, const char *override, Mishap mishap, DlrmRun **run) {
    const char *overrides[] = {"train.epochs=2", text_format("data.cache=%s/cache", directory),
                               override, NULL};
    DlrmOptions options = {
        .context = &mishap, .message = count_message, .progress = cause_mishap, .threads = 1};
    return dlrm_train(&(DlrmTraining){.config_text = click_log_config,
                                      .overrides = overrides,
                                      .output = text_format("%s/%s", directory, name),
                                      .train = &clicks,
                                      .valid = &clicks},
                      &options, run);
}

// The run is cut short in the conversion, by a fault and by a stop among its steps, and in its last
// evaluation. It still ends as one that never was.
static void check_mishaps(const char *device, const char *digest) {
    const char *choice = text_format("train.device=%s", device);
    DlrmRun *run;
    CHECK_REFUSED(train(device, choice, (Mishap){.here = rank == 0}, NULL), DLRM_STOPPED,
                  "before it trained");
    CHECK_REFUSED(train(device, choice, (Mishap){.here = is_last, .step = 2}, NULL), DLRM_STOPPED,
                  "by the caller after step");
    CHECK(file_exists(text_format("%s/%s/checkpoints/latest", directory, device)));
    CHECK_REFUSED(train(device, choice, (Mishap){.here = is_last, .fails = true, .step = 10}, NULL),
                  DLRM_ERROR, text_format("rank %d: a made-up", ranks - 1));
    CHECK_REFUSED(train(device, choice, (Mishap){.here = is_last, .step = STEPS}, NULL),
                  DLRM_STOPPED, "after step 14. The run is saved");
    CHECK_OK(train(device, choice, none, &run));
    CHECK(text_equals(click_log_result(run, "digest"), digest));
}

// The last rank's call is another one.
static void check_differences(void) {
    const DlrmStatus bad = DLRM_BAD_INPUT;
    CHECK_REFUSED(train("bad", is_last ? "optimizer.lr=0.2" : NULL, none, NULL), bad,
                  "this one, unlike rank 0, has optimizer.lr=0.2");
    CHECK_REFUSED(train("bad", is_last ? NULL : "train.steps=3", none, NULL), bad,
                  "rank 0, unlike this one, has train.steps=3");
    CHECK_REFUSED(train(is_last ? "own" : "bad", NULL, none, NULL), bad, "output=");
    CHECK_REFUSED(is_last ? dlrm_job_refuse("no rows") : train("bad", NULL, none, NULL), bad,
                  "no rows");
    CHECK_REFUSED(is_last ? dlrm_train(NULL, &(DlrmOptions){.threads = -1}, NULL)
                          : train("bad", NULL, none, NULL),
                  bad, "threads must be");
    DlrmData other = click_log_make(ROWS, 1 + is_last);
    DlrmTraining training = {
        .config_text = click_log_config,
        .overrides = (const char *[]){text_format("data.cache=%s/cache-%d", directory, rank), NULL},
        .output = text_format("%s/bad", directory),
        .train = &other};
    DlrmOptions options = {.threads = 1};
    CHECK_REFUSED(dlrm_train(&training, &options, NULL), bad, "frame:train: its 200 rows are not");
    training.train = &clicks;
    training.test = &other;
    CHECK_REFUSED(dlrm_train(&training, &options, NULL), bad, "frame:test: its 200 rows are not");
    training.test = is_last ? &clicks : NULL;
    CHECK_REFUSED(dlrm_train(&training, &options, NULL), bad, "data.test=");
    training.test = NULL;
    CHECK_OK(dlrm_train(&training, &options, NULL));
}

static bool mpi_is(int (*state)(int *)) {
    int answer;
    state(&answer);
    return answer;
}

int main(int argc, UNUSED char **argv) {
    bool own_mpi = argc > 1;
    if (own_mpi) {
        MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
    }
    char *own = (char *)check_directory();
    AUTO_SCOPE;
    clicks = click_log_make(ROWS, 1);
    directory = own;
    CHECK_OK(train("alone", "train.steps=1", none, NULL));
    CHECK(mpi_is(MPI_Initialized) == own_mpi);

    CHECK_OK(dlrm_job_join(&rank, &ranks));
    CHECK_OK(dlrm_job_join(NULL, NULL));
    CHECK(mpi_is(MPI_Initialized) == (own_mpi || ranks > 1));
    is_last = rank == ranks - 1;
    messages = 0;
    directory = text_copy(own);
    comm_broadcast_text(job_ranks(), &directory);
    DlrmRun *run;
    CHECK_OK(train("whole", NULL, none, &run));
    CHECK(strstr(run->summary, text_format("\"ranks\": %d,", ranks)));
    const char *digest = click_log_result(run, "digest");
    CHECK((messages > 0) == (rank == 0));

    CHECK_REFUSED(train("bad", is_last ? "train.epohcs=1" : NULL, none, NULL), DLRM_BAD_INPUT,
                  "epohcs");
    CHECK_REFUSED(train("bad", "data.label=liked", none, NULL), DLRM_BAD_INPUT, "liked");
    backend_register(lazy_backend()); // which has collectives of its own, as a GPU does
    if (ranks > 1) {
        check_differences();
        check_mishaps(own_mpi ? "lazy" : "cpu", digest);
    }

    if (!is_last) {
        CHECK_REFUSED(train("late", NULL, none, NULL), DLRM_ERROR, "has left the job");
    }
    CHECK_OK(dlrm_job_leave());
    CHECK(mpi_is(MPI_Finalized) == (!own_mpi && ranks > 1));
    if (own_mpi) {
        MPI_Finalize();
    }
    return 0;
}
