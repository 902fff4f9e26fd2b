// Call number BROKEN_RENAME of rename() fails or, with BROKEN_RENAME_KILLS, is the process's last.
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

int rename(const char *from, const char *to) { // NOLINT(readability-inconsistent-*)
    static long calls;
    const char *broken = getenv("BROKEN_RENAME");
    if (!broken || ++calls != strtol(broken, NULL, 10)) {
        return ((__typeof__(rename) *)dlsym(RTLD_NEXT, "rename"))(from, to);
    }
    if (getenv("BROKEN_RENAME_KILLS")) {
        raise(SIGKILL);
    }
    errno = EIO;
    return -1;
}
