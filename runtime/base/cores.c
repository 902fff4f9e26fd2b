#include "runtime/base/cores.h"

#include "runtime/base/numeric.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static cpu_set_t allowed_for(pid_t process) {
    cpu_set_t set;
    if (sched_getaffinity(process, sizeof set, &set) != 0) {
        CPU_ZERO(&set);
        CPU_SET(0, &set);
    }
    return set;
}

// Under OMP_PROC_BIND, OpenMP has already confined the first thread to one of its places.
cpu_set_t cores_allowed(void) {
    cpu_set_t set = allowed_for(0);
    for (int place = 0; place < omp_get_num_places(); place++) {
        int cores[CPU_SETSIZE], count = omp_get_place_num_procs(place);
        if (count <= CPU_SETSIZE) {
            omp_get_place_proc_ids(place, cores);
            for (int i = 0; i < count; i++) {
                CPU_SET(cores[i], &set);
            }
        }
    }
    return set;
}

// Neither call is needed for a right result, so a refusal is ignored.
void cores_work_in_background(const cpu_set_t *cores) {
    id_t thread = (id_t)gettid();
    (void)sched_setaffinity(0, sizeof *cores, cores);
    (void)setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + 5);
}

// The cores' worth of time that a container's quota grants.
static int quota(void) {
    char line[64] = "", *end;
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (file) {
        if (!fgets(line, sizeof line, file)) {
            line[0] = '\0';
        }
        fclose(file);
    }
    long granted = strtol(line, &end, 10), period = strtol(end, NULL, 10);
    return granted > 0 && period > 0 ? (int)divide_up(granted, period) : CPU_SETSIZE;
}

int cores_share(const cpu_set_t *ranks, int count, int mine) {
    int sharing = 0;
    for (int rank = 0; rank < count; rank++) {
        cpu_set_t both;
        CPU_AND(&both, &ranks[rank], &ranks[mine]);
        sharing += CPU_COUNT(&both) > 0;
    }
    int by_binding = CPU_COUNT(&ranks[mine]) / MAX(sharing, 1), by_quota = quota() / MAX(count, 1);
    return MAX(1, MIN(by_binding, by_quota));
}

bool cores_left_idle(const cpu_set_t *ranks, int count) {
    cpu_set_t used, offered = allowed_for(getppid());
    CPU_ZERO(&used);
    for (int rank = 0; rank < count; rank++) {
        CPU_OR(&used, &used, &ranks[rank]);
    }
    return 2 * CPU_COUNT(&used) <= MIN(CPU_COUNT(&offered), quota());
}
