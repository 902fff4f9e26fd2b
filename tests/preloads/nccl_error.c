// Makes NCCL report an asynchronous error once the file that $BROKEN_LINK names exists.
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

enum { NCCL_SUCCESS = 0, NCCL_REMOTE_ERROR = 6 };

int ncclCommGetAsyncError(void *comm, int *state);

int ncclCommGetAsyncError(void *comm, int *state) {
    const char *sign = getenv("BROKEN_LINK");
    if (sign && access(sign, F_OK) == 0) {
        *state = NCCL_REMOTE_ERROR;
        return NCCL_SUCCESS;
    }
    int (*real)(void *, int *) = dlsym(RTLD_NEXT, "ncclCommGetAsyncError");
    return real(comm, state);
}
