// Some file systems keep locks within a host (Lustre's localflock, NFS's nolock) or have none. So a
// claim's file also names its holder, who touches it for as long as it lives.
#include "runtime/base/lock.h"

#include "runtime/base/cleanup.h"
#include "runtime/base/clock.h"
#include "runtime/base/files.h"
#include "runtime/base/parallel.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

// Long enough for the ranks of a job that was killed a moment ago to end, and to see a heartbeat.
#define WAIT_SECONDS 3.0
#define POLL_SECONDS 0.05
#define HOLDER_PREFIX "process "
enum { HEARTBEAT_SECONDS = 1 };

struct Claim {
    char *path;
    int descriptor;
    pthread_t heartbeat;
    sem_t released;
};

LockResult lock_try(int descriptor, LockKind kind) {
    struct flock whole = {.l_type = kind == LOCK_FOR_READING ? F_RDLCK : F_WRLCK};
    if (TEMP_FAILURE_RETRY(fcntl(descriptor, F_OFD_SETLK, &whole)) == 0) {
        return LOCK_TAKEN;
    }
    return errno == EAGAIN || errno == EACCES ? LOCK_BUSY : LOCK_UNSUPPORTED;
}

// A job of version 0.1.0 may hold the file with flock(), which other locks do not see.
static bool is_flocked(int descriptor) {
    bool held = flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    flock(descriptor, LOCK_UN);
    return held;
}

// Opening the file makes NFS ask its server.
static struct timespec last_touched(const char *path) {
    struct stat status = {0};
    int descriptor = file_open(path, O_RDONLY);
    if (descriptor >= 0) {
        fstat(descriptor, &status);
        file_close(descriptor);
    }
    return status.st_mtim;
}

static bool has_heartbeat(const char *path) {
    struct timespec first = last_touched(path), latest = first;
    for (double end = clock_seconds() + WAIT_SECONDS;
         clock_seconds() < end && memcmp(&first, &latest, sizeof first) == 0;) {
        clock_sleep(POLL_SECONDS);
        latest = last_touched(path);
    }
    return latest.tv_sec != 0 && memcmp(&first, &latest, sizeof first) != 0;
}

// Returns the locked file's descriptor, or -1 if it is worth another try.
static int try_to_claim(const char *path, const char *output, const char *host, bool last_try) {
    int descriptor = file_open(path, O_RDWR | O_CREAT);
    if (descriptor < 0) {
        file_fail_to_write(output);
    }
    LockResult result = is_flocked(descriptor) ? LOCK_BUSY : lock_try(descriptor, LOCK_FOR_WRITING);
    char holder[160] = {0};
    bool named = pread(descriptor, holder, sizeof holder - 1, 0) > 0 && holder[0];
    if (named && strncmp(holder, HOLDER_PREFIX, strnlen(holder, strlen(HOLDER_PREFIX))) != 0) {
        fail(EXIT_INPUT, "%s: this is not a lock of dlrm; choose another output", path);
    }
    bool lock_tells = result == LOCK_TAKEN && text_ends_with(holder, host);
    if (result == LOCK_BUSY ? last_try : named && !lock_tells && has_heartbeat(path)) {
        fail(EXIT_INPUT,
             "%s: locked, in use by another job (%s); wait for it, or choose another output",
             output, named ? holder : "unknown");
    }
    if (result == LOCK_BUSY || !file_is_at(descriptor, path)) { // a holder removes it at its end
        file_close(descriptor);
        return -1;
    }
    return descriptor;
}

static void *beat(void *context) {
    Claim *claim = context;
    do {
        futimens(claim->descriptor, NULL);
    } while (!clock_wait(&claim->released, HEARTBEAT_SECONDS));
    return NULL;
}

static void stop_beating(void *resource, UNUSED void *unused) {
    Claim *claim = resource;
    sem_post(&claim->released);
    pthread_join(claim->heartbeat, NULL);
    sem_destroy(&claim->released);
}

Claim *claim_take(const char *path, const char *output) {
    struct utsname system;
    uname(&system);
    char *host = text_format(" on %s", system.nodename);
    double deadline = clock_seconds() + WAIT_SECONDS;
    int descriptor;
    while ((descriptor = try_to_claim(path, output, host, clock_seconds() > deadline)) < 0) {
        clock_sleep(POLL_SECONDS);
    }
    cleanup_add(path, CLEANUP_ALWAYS);
    char *holder = text_format(HOLDER_PREFIX "%d%s", (int)getpid(), host);
    file_write_at(descriptor, output, holder, strlen(holder) + 1, 0);
    fdatasync(descriptor);

    Claim *claim = NEW(Claim, 1);
    *claim = (Claim){.path = text_copy(path), .descriptor = descriptor};
    sem_init(&claim->released, 0, 0);
    claim->heartbeat = thread_start(beat, claim);
    scope_hold(scope_current(), stop_beating, claim, NULL);
    return claim;
}

void claim_release(Claim *claim) {
    if (!claim) {
        return;
    }
    scope_release(stop_beating, claim);
    cleanup_cancel(claim->path);
    unlink(claim->path);
    file_close(claim->descriptor);
    memory_free(claim->path);
    memory_free(claim);
}
