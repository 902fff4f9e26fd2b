#include "runtime/base/host_memory.h"

#include "runtime/base/numeric.h"
#include "runtime/base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

// The number after `label` at the start of a line of a kernel's file, or -1.
static int64_t kernel_number(const char *directory, const char *name, const char *label) {
    char line[1024];
    snprintf(line, sizeof line, "%s/%s", directory, name);
    FILE *file = fopen(line, "re");
    int64_t number = -1;
    while (file && number < 0 && fgets(line, sizeof line, file)) {
        if (text_starts_with(line, label)) {
            char *digits = line + strlen(label), *end;
            int64_t value = strtoll(digits, &end, 10);
            number = end == digits ? -1 : value;
        }
    }
    if (file) {
        fclose(file);
    }
    return number;
}

// The least room in this process's control group and those above it. Cached files count as room.
static int64_t control_group_room(void) {
    char line[512], directory[600] = "/sys/fs/cgroup";
    FILE *file = fopen("/proc/self/cgroup", "re");
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        const char *legacy = strstr(line, ":memory:");
        if (legacy || text_starts_with(line, "0::")) {
            snprintf(directory, sizeof directory, "/sys/fs/cgroup%s%s", legacy ? "/memory" : "",
                     legacy ? legacy + strlen(":memory:") : line + strlen("0::"));
        }
        if (legacy) {
            break;
        }
    }
    if (file) {
        fclose(file);
    }
    int64_t room = INT64_MAX;
    for (; text_starts_with(directory, "/sys/fs/cgroup"); *strrchr(directory, '/') = '\0') {
        int64_t limit = kernel_number(directory, "memory.max", "");
        int64_t used = kernel_number(directory, "memory.stat", "anon ");
        if (limit < 0) {
            limit = kernel_number(directory, "memory.limit_in_bytes", "");
            used = kernel_number(directory, "memory.stat", "total_rss ");
        }
        if (limit >= 0) {
            room = MIN(room, MAX(limit - MAX(used, 0), 0));
        }
    }
    return room;
}

size_t memory_available(void) {
    int64_t host = kernel_number("/proc", "meminfo", "MemAvailable:");
    int64_t room = control_group_room();
    struct rlimit limit;
    if (getrlimit(RLIMIT_DATA, &limit) == 0 && limit.rlim_cur < INT64_MAX) {
        int64_t used = 1024 * kernel_number("/proc/self", "status", "VmData:");
        room = MIN(room, MAX((int64_t)limit.rlim_cur - used, 0));
    }
    return (size_t)(host < 0 ? room : MIN(host * 1024, room));
}

size_t memory_peak(void) {
    int64_t kibibytes = kernel_number("/proc/self", "status", "VmHWM:");
    return (size_t)MAX(kibibytes, 0) * 1024;
}
