// Removing files takes locks, which a signal handler must not, so a thread does it.
#include "app/inputs/interrupt.h"

#include "runtime/fail.h"
#include "runtime/memory.h"
#include "runtime/text.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>

static sem_t interrupted;
static volatile sig_atomic_t received;
static char *kept_path;

static void handle(int number) {
    received = number;
    sem_post(&interrupted);
}

static void *wait_and_clean(void *unused) {
    while (sem_wait(&interrupted) != 0) {
    }
    if (kept_path) {
        fail_keep(kept_path);
    }
    fail_clean_up();
    raise(received);
    return unused;
}

void interrupt_cleans_up(const char *kept) {
    static const int signals[] = {SIGINT, SIGTERM};
    pthread_t thread;
    kept_path = text_copy(kept);
    sem_init(&interrupted, 0, 0);
    if (pthread_create(&thread, NULL, wait_and_clean, NULL) != 0) {
        return;
    }
    pthread_detach(thread);
    for (int i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction old,
            action = {.sa_handler = handle, .sa_flags = SA_RESETHAND | SA_RESTART};
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN) {
            sigaction(signals[i], &action, NULL);
        }
    }
}
