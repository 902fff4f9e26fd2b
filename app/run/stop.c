#include "app/run/stop.h"

#include "app/run/directory.h"
#include "runtime/clock.h"
#include "runtime/files.h"

#include <signal.h>
#include <stdatomic.h>

#define STOP_FILE "stop"
#define LOOK_SECONDS 0.1 // between looks for the file, which may lie on a slow file system

enum { BY_NOTHING, BY_TIME, BY_FILE, BY_USER_SIGNAL, BY_TERMINATION, BY_INTERRUPT };
static const char *const reasons[] = {NULL,       "train.time_limit", "the stop file",
                                      "a signal", "SIGTERM",          "Ctrl-C"};

static struct {
    atomic_int by;
    const char *output;
    double deadline, next_look;
} stop;

static void on_signal(int number) {
    stop.by = number == SIGINT ? BY_INTERRUPT : number == SIGTERM ? BY_TERMINATION : BY_USER_SIGNAL;
}

static void handle(int number, unsigned flags) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = (int)(SA_RESTART | flags)};
    sigaction(number, &action, NULL);
}

void stop_listen(const Config *config) {
    stop.output = config->output;
    stop.deadline =
        config->train.time_limit > 0 ? clock_seconds() + config->train.time_limit : INFINITY;
    handle(SIGUSR1, 0);
    handle(SIGUSR2, 0);
}

void stop_listen_for_termination(void) {
    handle(SIGTERM, 0);
    handle(SIGINT, SA_RESETHAND);
}

const char *stop_reason(void) {
    double now = clock_seconds();
    if (!stop.by && now >= stop.deadline) {
        stop.by = BY_TIME;
    }
    if (!stop.by && now >= stop.next_look && world_rank() == 0) {
        stop.next_look = now + LOOK_SECONDS;
        if (file_exists_in(stop.output, STOP_FILE)) {
            directory_remove(stop.output, STOP_FILE);
            stop.by = BY_FILE;
        }
    }
    return reasons[stop.by];
}

const char *stop_agree(void) {
    stop_reason();
    return reasons[world_max(stop.by)];
}
