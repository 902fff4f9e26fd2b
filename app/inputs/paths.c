#include "app/inputs/paths.h"

#include "data/generated/generator.h"
#include "data/import/format.h"
#include "data/import/numpy.h"
#include "runtime/fail.h"
#include "runtime/files.h"
#include "runtime/memory.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum { MOST_DEPTH = 16 };

// What Spark and people leave beside their data.
static bool is_companion(const char *path) {
    static const char *const endings[] = {".md", ".json", ".yaml", ".yml", ".crc", ".md5", "~"};
    const char *name = file_name_of(path);
    bool found = name[0] == '_' || strncasecmp(name, "readme", 6) == 0 ||
                 strncasecmp(name, "license", 7) == 0;
    for (int i = 0; i < COUNT_OF(endings); i++) {
        found |= text_ends_with(name, endings[i]);
    }
    return found;
}

// TorchRec's three files are one input, which goes by the first one's name.
static void add_file(Names *files, const char *path) {
    Names set = numpy_set_of(path);
    if (set.count == 0 || names_find(files, set.items[0]) < 0) {
        names_add(files, set.count > 0 ? set.items[0] : path);
    }
    names_free(&set);
}

// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
static void add_path(Names *files, const char *path, int depth) {
    if (!file_is_directory(path)) {
        add_file(files, path);
        return;
    }
    if (depth == MOST_DEPTH) {
        fail(EXIT_INPUT, "%s: directories are nested deeper than the limit of %d", path,
             MOST_DEPTH);
    }
    Names entries = file_list(path);
    for (int i = 0; i < entries.count; i++) {
        if (!is_companion(entries.items[i])) {
            add_path(files, entries.items[i], depth + 1);
        }
    }
    names_free(&entries);
}

static int compare_naturally(const void *a, const void *b) {
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static void add_matches(Names *files, const char *pattern) {
    glob_t found;
    if (glob(pattern, GLOB_BRACE | GLOB_TILDE | GLOB_NOSORT, NULL, &found) != 0) {
        fail(EXIT_INPUT, "%s: %s", pattern,
             strpbrk(pattern, "*?[{") ? "no file matches this pattern"
                                      : "No such file or directory");
    }
    qsort(found.gl_pathv, found.gl_pathc, sizeof(char *), compare_naturally);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        add_path(files, found.gl_pathv[i], 0);
    }
    globfree(&found);
}

Names paths_expand(const Names *patterns) {
    Names files = {0};
    for (int i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i];
        int before = files.count;
        if (strcmp(pattern, "-") == 0 || generator_is_named(pattern)) {
            names_add(&files, pattern);
        } else if (file_exists(pattern)) {
            add_path(&files, pattern, 0);
        } else {
            add_matches(&files, pattern);
        }
        if (files.count == before && file_is_directory(pattern)) {
            fail(EXIT_INPUT, "%s: the directory holds no data files", pattern);
        }
    }
    return files;
}

bool paths_include(const Names *files, const char *path) {
    struct stat wanted, file;
    if (stat(path, &wanted) != 0) {
        return false;
    }
    for (int i = 0; i < files->count; i++) {
        if (stat(files->items[i], &file) == 0 && file.st_ino == wanted.st_ino &&
            file.st_dev == wanted.st_dev) {
            return true;
        }
    }
    return false;
}

void paths_check_output(const char *output, const Names *inputs) {
    struct stat target;
    if (stat(output, &target) != 0) {
        return;
    }
    if (paths_include(inputs, output)) {
        fail(EXIT_INPUT, "%s: the output is one of the inputs", output);
    }
    bool named = text_ends_with(output, ".h5") || text_ends_with(output, ".hdf5");
    if (!S_ISREG(target.st_mode) || (!named && format_detect(output) != FORMAT_HDF5)) {
        fail(EXIT_INPUT, "%s: this is not an HDF5 file, so it will not be replaced", output);
    }
}
