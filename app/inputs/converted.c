// An entry's name is PLACE-STATE-SPEC.h5: hashes of the input's path, of its size and times, and of
// how it was read.
#include "app/inputs/converted.h"

#include "app/inputs/conversion.h"
#include "data/import/format.h"
#include "runtime/base/cleanup.h"
#include "runtime/base/files.h"
#include "runtime/base/name_map.h"
#include "runtime/base/partial.h"
#include "runtime/base/random.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    HASH_CHARS = 17, // with the dash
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
    if (path && scope_try(make_directory, path, &failure) && access(path, W_OK) == 0) {
        return path;
    }
    return temporary_directory();
}

// Rank 0 names the entry, but each rank that of its own frame. A stream's is used once.
static char *entry_path(const Comm *comm, const char *directory, const char *input,
                        const ImportSpec *spec) {
    uint64_t hashes[2] = {0};
    comm = format_is_frame(input) ? &comm_alone : comm;
    if (comm->rank == 0) {
        char *absolute = file_real_path(input);
        hashes[0] = random_seed_for(0, absolute ? absolute : input);
        hashes[1] = conversion_state_of(input);
        if (hashes[1] == 0) {
            REQUIRE(getentropy(hashes, sizeof hashes) == 0);
        }
    }
    comm_broadcast(comm, hashes, sizeof hashes);
    return text_format("%s/%016llx-%016llx-%016llx.h5", directory, (unsigned long long)hashes[0],
                       (unsigned long long)hashes[1], (unsigned long long)import_spec_key(spec));
}

bool converted_is_entry(const char *name) {
    for (int i = 0; i < 3; i++, name += HASH_CHARS) {
        if (strspn(name, "0123456789abcdef") != HASH_CHARS - 1 ||
            (i < 2 ? name[HASH_CHARS - 1] != '-' : strcmp(name + HASH_CHARS - 1, ".h5") != 0)) {
            return false;
        }
    }
    return true;
}

static bool is_entry_name(const char *name, UNUSED const void *unused) {
    return converted_is_entry(name);
}

// Removes what was made from earlier states of these inputs, and what has long been unused.
static void evict(const char *directory, const Names *wanted) {
    NameMap places = {0};
    for (int i = 0; i < wanted->count; i++) {
        name_map_enter(&places, text_format("%.*s", HASH_CHARS, file_name_of(wanted->items[i])), i);
        utimensat(AT_FDCWD, wanted->items[i], NULL, 0);
    }
    Names entries = file_list(directory);
    for (int e = 0; e < entries.count; e++) {
        const char *name = file_name_of(entries.items[e]);
        int own = name_map_find(&places, text_format("%.*s", HASH_CHARS, name));
        bool outdated = wanted->count > 0 && own >= 0 &&
                        strncmp(name, file_name_of(wanted->items[own]), 2UL * HASH_CHARS) != 0;
        struct stat status;
        if (converted_is_entry(name) && stat(entries.items[e], &status) == 0 &&
            (outdated || time(NULL) - status.st_mtime > UNUSED_SECONDS)) {
            unlink(entries.items[e]);
        }
    }
    partial_sweep(directory, is_entry_name, NULL);
}

typedef struct CacheUse {
    const Comm *comm;
    const char *chosen;
    char *directory;  // once it is needed
    Names of_streams; // entries that nobody can use again
} CacheUse;

static Names place_in_cache(void *context, const Names *inputs, ImportSpec *spec) {
    CacheUse *use = context;
    const Comm *comm = use->comm;
    use->directory = use->directory ? use->directory : converted_directory(use->chosen);
    spec->scratch = use->directory;
    Names entries = {0};
    for (int i = 0; i < inputs->count; i++) {
        char *entry = entry_path(comm, use->directory, inputs->items[i], spec);
        names_add(&entries, entry);
        if (format_is_frame(inputs->items[i]) ||
            (comm->rank == 0 && format_is_stream(inputs->items[i]))) {
            names_add(&use->of_streams, entry);
            cleanup_add(entry, CLEANUP_ALWAYS);
        }
    }
    if (comm->host_rank == 0) {
        evict(use->directory, &entries);
    }
    return entries;
}

static void require_same_rows(const Comm *comm, Dataset *dataset, const char *frame) {
    uint64_t own[] = {(uint64_t)dataset_rows(dataset), dataset_fingerprint(dataset)};
    uint64_t first[] = {own[0], own[1]};
    comm_broadcast(comm, first, sizeof first);
    if (own[1] != first[1]) {
        fail(EXIT_INPUT,
             "%s: its %lld rows are not the %lld of rank 0; give every rank all rows, in the same "
             "order",
             frame, (long long)own[0], (long long)first[0]);
    }
}

Dataset *converted_open(const Comm *comm, const Names *files, const ImportSpec *spec,
                        const char *chosen) {
    CacheUse use = {.comm = comm, .chosen = chosen};
    Dataset *dataset = conversion_join(comm, files, spec, place_in_cache, &use);
    for (int i = 0; i < use.of_streams.count; i++) {
        unlink(use.of_streams.items[i]);
        cleanup_cancel(use.of_streams.items[i]);
    }
    if (comm->size > 1 && format_is_frame(files->items[0])) {
        require_same_rows(comm, dataset, files->items[0]);
    }
    return dataset;
}
