// Every call fits the stack that docs/library.md names, with each way to multiply.
#include "runtime/base/memory.h"
#include "runtime/base/text.h"
#include "tests/support/check.h"
#include "tests/support/click_log.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_BYTES = 256 << 10, GUARD_BYTES = 8 << 20, ROWS = 300 };

static void use_model(const char *path, const DlrmData *data) {
    DlrmModel *model;
    DlrmSession *session;
    CHECK_OK(dlrm_model_load(path, NULL, NULL, &model));
    CHECK_OK(dlrm_session_open(model, NULL, &session));
    CHECK_OK(dlrm_score(session, data, NULL, &(DlrmScores){0}));
    CHECK_OK(dlrm_evaluate(session, data, &(const char *){0}));
    dlrm_session_close(session);
    dlrm_model_close(model);
}

static void *use_library(void *directory) {
    AUTO_SCOPE;
    DlrmData clicks = click_log_make(ROWS, 1), file = click_log_write(&clicks, "clicks.csv");
    for (int bf16 = 0; bf16 < 2; bf16++) {
        const char *overrides[] = {"model.top_mlp=[320, 320]", "train.batch_size=300",
                                   bf16 ? "train.precision=bf16" : NULL, NULL};
        DlrmTraining training = {.config_text = click_log_config,
                                 .overrides = overrides,
                                 .output = text_format("%s/%d", (char *)directory, bf16),
                                 .train = &clicks,
                                 .valid = &file};
        const char *export = text_format("%s-export", training.output);
        CHECK_OK(dlrm_train(&training, NULL, NULL));
        CHECK_OK(dlrm_export(training.output, export, NULL));
        use_model(training.output, &file);
        use_model(export, &clicks);
    }
    return NULL;
}

int main(void) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    return TEST_SKIPPED; // their frames are larger
#endif
    setenv("XDG_CACHE_HOME", check_directory(), 1);
    const char *const instructions[] = {"ALL", "AVX512_CORE", "AVX2", "SSE41"};
    for (int i = 0; i < COUNT_OF(instructions); i++) {
        int status;
        if (fork() == 0) {
            pthread_t thread;
            pthread_attr_t small;
            setenv("DNNL_MAX_CPU_ISA", instructions[i], 1);
            pthread_attr_init(&small);
            pthread_attr_setstacksize(&small, STACK_BYTES);
            pthread_attr_setguardsize(&small, GUARD_BYTES);
            char *directory = text_format("%s/%d", check_directory(), i);
            CHECK(pthread_create(&thread, &small, use_library, directory) == 0);
            _exit(pthread_join(thread, NULL));
        }
        CHECK_THAT(wait(&status) > 0 && status == 0, "with %s", instructions[i]);
    }
    return 0;
}
