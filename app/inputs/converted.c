// An entry's name is PLACE-STATE-SPEC.h5: hashes of the input's path, of its size and times, and of
// how it was read.
#include "app/inputs/converted.h"

#include "app/inputs/conversion.h"
#include "data/import/format.h"
#include "data/import/join.h"
#include "runtime/fail.h"
#include "runtime/files.h"
#include "runtime/memory.h"
#include "runtime/random.h"
#include "runtime/world.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    HASH_CHARS = 17, // with the dash
    NAME_CHARS = 3 * HASH_CHARS + 2,
    UNUSED_SECONDS = 30 * 24 * 3600,
};

static void make_directory(void *path) {
    file_make_directory(path);
}

static char *temporary_directory(void) {
    const char *root = getenv("TMPDIR");
    char *path = text_format("%s/dlrm-%d", root && *root ? root : "/tmp", (int)getuid());
    struct stat status;
    mkdir(path, 0700);
    if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != getuid()) {
        fail(EXIT_ERROR, "there is no place for converted data; name a directory with data.cache");
    }
    return path;
}

char *converted_directory(const char *chosen) {
    if (chosen) {
        file_make_directory(chosen);
        return text_copy(chosen);
    }
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    char *path = cache && *cache ? text_format("%s/dlrm/data", cache)
                 : home && *home ? text_format("%s/.cache/dlrm/data", home)
                                 : NULL;
    Failure failure;
    if (path && fail_catch(make_directory, path, &failure) && access(path, W_OK) == 0) {
        return path;
    }
    free(path);
    return temporary_directory();
}

// Rank 0 names the entry. A stream's is used once.
static char *entry_path(const char *directory, const char *input, const ImportSpec *spec) {
    char *absolute = realpath(input, NULL);
    uint64_t place = random_seed_for(0, absolute ? absolute : input);
    uint64_t hashes[] = {place, conversion_state_of(input)};
    if (hashes[1] == 0) {
        hashes[0] = hash_pair(hash_pair(place, (uint64_t)getpid()), (uint64_t)time(NULL));
    }
    world_broadcast(hashes, sizeof hashes, 0);
    free(absolute);
    return text_format("%s/%016llx-%016llx-%016llx.h5", directory, (unsigned long long)hashes[0],
                       (unsigned long long)hashes[1], (unsigned long long)import_spec_key(spec));
}

static bool is_entry(const char *name) {
    return strlen(name) == NAME_CHARS && strspn(name, "0123456789abcdef-") == NAME_CHARS - 3 &&
           text_ends_with(name, ".h5");
}

// Removes what was made from earlier states of these inputs, and what has long been unused.
static void evict(const char *directory, const Names *wanted) {
    for (int i = 0; i < wanted->count; i++) {
        utimensat(AT_FDCWD, wanted->items[i], NULL, 0);
    }
    Names entries = file_list(directory);
    for (int e = 0; e < entries.count; e++) {
        const char *name = file_name_of(entries.items[e]);
        struct stat status;
        bool stale =
            stat(entries.items[e], &status) == 0 && time(NULL) - status.st_mtime > UNUSED_SECONDS;
        for (int i = 0; !stale && i < wanted->count; i++) {
            const char *own = file_name_of(wanted->items[i]);
            stale = strncmp(name, own, HASH_CHARS) == 0 &&
                    strncmp(name, own, 2 * (size_t)HASH_CHARS) != 0;
        }
        if (stale && is_entry(name)) {
            file_remove(entries.items[e]);
        }
    }
    names_free(&entries);
}

// Fills the gaps in `sources`, one for each of `inputs`.
static void open_converted(const Names *inputs, ImportSpec spec, const char *chosen,
                           Source **sources) {
    char *directory = converted_directory(chosen);
    Names entries = {0};
    spec.scratch = directory;
    for (int i = 0; i < inputs->count; i++) {
        char *entry = entry_path(directory, inputs->items[i], &spec);
        names_add(&entries, entry);
        free(entry);
    }
    if (world_host_rank() == 0) {
        evict(directory, &entries);
    }
    conversion_run(inputs, &entries, &spec, true);
    join_open_converted(inputs, &entries, sources);
    world_barrier();
    for (int i = 0; world_rank() == 0 && i < inputs->count; i++) {
        if (format_is_stream(inputs->items[i])) {
            file_remove(entries.items[i]);
        }
    }
    names_free(&entries);
    free(directory);
}

Dataset *converted_open(const Names *files, const ImportSpec *spec, const char *chosen) {
    Source **sources = NEW(Source *, files->count);
    Names others = join_open_in_place(files, spec, sources);
    if (others.count > 0) {
        open_converted(&others, *spec, chosen, sources);
    }
    Dataset *dataset = join_sources(sources, files->count, spec);
    names_free(&others);
    free(sources);
    return dataset;
}
