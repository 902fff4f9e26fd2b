// The part of files.h that finds what is installed with this code.
#include "runtime/base/files.h"
#include "runtime/base/parallel.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>

static char own_path[PATH_MAX];
static pthread_mutex_t python_lock = PTHREAD_MUTEX_INITIALIZER;
static char *python;

// At once, as a library may be loaded by a relative path. The program itself has no name there.
__attribute__((constructor)) static void find_own_path(void) {
    Dl_info info;
    struct link_map *map = NULL;
    dladdr1(own_path, &info, (void **)&map, RTLD_DL_LINKMAP);
    if (!realpath(map && map->l_name[0] ? map->l_name : "/proc/self/exe", own_path)) {
        own_path[0] = '\0';
    }
}

// A build directory has share/ beside the program, and an installation has it beside bin/.
char *file_installed(const char *name) {
    AUTO_FREE char *directory = file_directory_of(own_path);
    char *path = text_format("%s/share/dlrm/%s", directory, name);
    if (!file_exists(path)) {
        memory_free(path);
        AUTO_FREE char *prefix = file_directory_of(directory);
        path = text_format("%s/share/dlrm/%s", prefix, name);
    }
    return path;
}

char *file_python(void) {
    const char *named = getenv("DLRM_PYTHON");
    mutex_take(&python_lock);
    char *program = text_copy(named ? named : python);
    fail_pop();
    return program;
}

void file_set_python(const char *program) {
    Scope *outer = scope_enter(NULL);
    char *copy = text_copy(program);
    scope_enter(outer);
    mutex_take(&python_lock);
    memory_free(python);
    python = copy;
    fail_pop();
}
