#include "runtime/cores.h"

#include "runtime/numeric.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static cpu_set_t allowed_for(pid_t process) {
    cpu_set_t set;
    if (sched_getaffinity(process, sizeof set, &set) != 0) {
        CPU_ZERO(&set);
        CPU_SET(0, &set);
    }
    return set;
}

cpu_set_t cores_allowed(void) {
    return allowed_for(0);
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
