#include "app/cli/process/job.h"
#include "tests/support/devices/lazy.h"
#include "tests/support/rankings.h"

int main(void) {
    const Comm *comm = job_join();
    backend_register(lazy_backend());
    rankings_check(comm, "cpu");
    rankings_check(comm, "lazy");
    job_leave();
    return 0;
}
