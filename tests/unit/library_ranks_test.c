// Training through the library on all ranks of a job. What fails or stops on the last rank does so
// on all, and the job goes on. With an argument, the test starts and ends MPI itself.
#include "app/library/job.h"
#include "runtime/base/files.h"
#include "tests/support/check.h"
#include "tests/support/click_log.h"

#include <mpi.h>
#include <stdlib.h>

static int rank, ranks, messages;
static bool is_last;
static char *directory; // rank 0's
static DlrmData clicks;

static void count_message(UNUSED void *unused, UNUSED DlrmLevel level, UNUSED const char *text) {
    messages++;
}

static int stop_at(void *step, const DlrmProgress *progress) {
    return is_last && progress->step >= *(int64_t *)step;
}

static DlrmStatus train(const char *name, const char *override, int64_t stop_step, DlrmRun **run) {
    const char *overrides[] = {"train.epochs=2", text_format("data.cache=%s/cache", directory),
                               override, NULL};
    DlrmOptions options = {
        .context = &stop_step, .message = count_message, .progress = stop_at, .threads = 1};
    return dlrm_train(&(DlrmTraining){.config_text = click_log_config,
                                      .overrides = overrides,
                                      .output = text_format("%s/%s", directory, name),
                                      .train = &clicks},
                      &options, run);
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
    clicks = click_log_make(200, 1);
    directory = own;
    CHECK_OK(train("alone", NULL, INT64_MAX, NULL));
    CHECK(mpi_is(MPI_Initialized) == own_mpi);

    CHECK_OK(dlrm_job_join(&rank, &ranks));
    CHECK_OK(dlrm_job_join(NULL, NULL));
    CHECK(mpi_is(MPI_Initialized) == (own_mpi || ranks > 1));
    is_last = rank == ranks - 1;
    messages = 0;
    directory = text_copy(own);
    comm_broadcast_text(job_ranks(), &directory);
    DlrmRun *run;
    CHECK_OK(train("whole", NULL, INT64_MAX, &run));
    CHECK(strstr(run->summary, text_format("\"ranks\": %d,", ranks)));
    const char *digest = click_log_result(run, "digest");
    CHECK((messages > 0) == (rank == 0));

    CHECK_REFUSED(train("bad", is_last ? "train.epohcs=1" : NULL, INT64_MAX, NULL), DLRM_BAD_INPUT,
                  "epohcs");
    CHECK_REFUSED(train("bad", "data.label=liked", INT64_MAX, NULL), DLRM_BAD_INPUT, "liked");
    CHECK_REFUSED(train("stopped", NULL, 0, NULL), DLRM_STOPPED, "before it trained");
    CHECK_REFUSED(train("stopped", NULL, 2, NULL), DLRM_STOPPED, "by the caller after step");
    CHECK(file_exists(text_format("%s/stopped/checkpoints/latest", directory)));
    CHECK_OK(train("stopped", NULL, INT64_MAX, &run));
    CHECK(text_equals(click_log_result(run, "digest"), digest));

    if (!is_last) {
        CHECK_REFUSED(train("late", NULL, INT64_MAX, NULL), DLRM_ERROR, "has left the job");
    }
    CHECK_OK(dlrm_job_leave());
    CHECK(mpi_is(MPI_Finalized) == (!own_mpi && ranks > 1));
    if (own_mpi) {
        MPI_Finalize();
    }
    return 0;
}
