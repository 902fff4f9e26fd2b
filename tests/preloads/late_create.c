// Sends SIGHUP as HDF5 is about to create a partial file, and lets it go on after the file would
// have been removed but before the process ends.
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

int64_t H5Fcreate(const char *path, unsigned flags, int64_t creation, int64_t access); // NOLINT

int64_t H5Fcreate(const char *path, unsigned flags, int64_t creation, int64_t access) { // NOLINT
    kill(getpid(), SIGHUP);
    usleep(100000);
    return ((__typeof__(H5Fcreate) *)dlsym(RTLD_NEXT, "H5Fcreate"))(path, flags, creation, access);
}

int remove(const char *path) { // NOLINT(readability-inconsistent-*)
    int result = ((__typeof__(remove) *)dlsym(RTLD_NEXT, "remove"))(path);
    usleep(300000);
    return result;
}
