#include "app/inputs/paths.h"

#include "app/inputs/converted.h"
#include "app/outputs/run_files.h"
#include "data/generated/generator.h"
#include "data/import/format.h"
#include "data/import/numpy.h"
#include "data/text/text_table.h"
#include "runtime/base/files.h"
#include "runtime/base/log.h"
#include "runtime/base/name_map.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum { MOST_DEPTH = 16 };

// What Spark and people leave beside their data. Spark's parts of JSON Lines end in .json too.
static bool is_companion(const char *path) {
    const char *name = file_name_of(path);
    return TEXT_ANY(text_starts_with, name, "_", "~$") || strncasecmp(name, "readme", 6) == 0 ||
           strncasecmp(name, "license", 7) == 0 ||
           TEXT_ANY(text_equals, name, "Thumbs.db", "SUCCESS", "manifest") ||
           (text_ends_with(name, ".json") && !text_starts_with(name, "part")) ||
           (!file_is_directory(path) &&
            TEXT_ANY(text_ends_with, name, ".pbtxt", ".toml", ".ini", ".cfg", ".xml", ".avsc",
                     ".sha1", ".sha256", ".py", ".ipynb", ".sh", ".sql", ".pdf", ".png", ".jpg",
                     "$folder$", ":Zone.Identifier")) ||
           TEXT_ANY(text_ends_with, name, ".md", ".yaml", ".yml", ".crc", ".md5", ".manifest", "~");
}

// What this program leaves in a directory that also holds data.
static bool is_own_product(const char *path) {
    return converted_is_entry(file_name_of(path)) || run_files_include(path) ||
           TEXT_ANY(text_ends_with, path, ".html", ".safetensors", ".onnx", ".onnx.data");
}

typedef struct Expansion {
    Names files;
    NameMap sets; // of NumPy's files, by the first one's name
} Expansion;

// TorchRec's three files are one input, which goes by the first one's name.
static void add_file(Expansion *expansion, const char *path) {
    Names set = numpy_set_of(path), *files = &expansion->files;
    if (set.count == 0 ||
        name_map_enter(&expansion->sets, set.items[0], files->count) == files->count) {
        names_add(files, set.count > 0 ? set.items[0] : path);
    }
}

// One of a folder's or a pattern's files. Writers leave an empty part where they had no rows.
static bool is_empty_part(const char *path) {
    if (format_is_stream(path) || file_is_directory(path) || file_size(path) < 0 ||
        (file_size(path) > 0 &&
         (format_detect(path) != FORMAT_TEXT || !text_file_is_empty(path)))) {
        return false;
    }
    if (!text_starts_with(file_name_of(path), "part")) {
        log_warning("%s is empty, and is left out", path);
    }
    return true;
}

static bool has_parquet(const Names *entries) {
    for (int i = 0; i < entries->count; i++) {
        if (TEXT_ANY(text_ends_with, entries->items[i], ".parquet", ".orc", ".feather") &&
            !file_is_directory(entries->items[i])) {
            return true;
        }
    }
    return false;
}

// Beside Parquet, text is data only if its name says so.
static bool is_note_beside_parquet(const char *path) {
    const char *name = file_name_of(path);
    if (strstr(name, ".csv") || strstr(name, ".tsv") || file_is_directory(path) ||
        format_is_stream(path) || format_detect(path) != FORMAT_TEXT) {
        return false;
    }
    log_warning("%s is not of the format of the files beside it, and is left out; if it is data, "
                "name it too",
                path);
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
static void add_path(Expansion *expansion, const char *path, int depth) {
    if (!file_is_directory(path)) {
        add_file(expansion, path);
        return;
    }
    if (depth == MOST_DEPTH) {
        fail(EXIT_INPUT, "%s: directories are nested deeper than the limit of %d", path,
             MOST_DEPTH);
    }
    Names entries = file_list(path);
    bool typed = has_parquet(&entries);
    for (int i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i];
        if (!is_companion(entry) && !is_own_product(entry) && !is_empty_part(entry) &&
            !(typed && is_note_beside_parquet(entry))) {
            add_path(expansion, entry, depth + 1);
        }
    }
}

static int compare_naturally(const void *a, const void *b) {
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

// glob() passes over what it may not read, without a word.
static int warn_of_unread(const char *path, int cause) {
    if (cause != ENOENT && cause != ENOTDIR) {
        log_warning("%s: %s; a pattern leaves out what it holds", path, strerror(cause));
    }
    return 0;
}

static int checked_stat(const char *path, struct stat *status) {
    return stat(path, status) == 0 ? 0 : warn_of_unread(path, errno) - 1;
}

static int checked_lstat(const char *path, struct stat *status) {
    return lstat(path, status) == 0 ? 0 : warn_of_unread(path, errno) - 1;
}

static void *open_directory(const char *path) {
    return opendir(path);
}

static struct dirent *read_directory(void *directory) {
    return readdir(directory);
}

static void close_directory(void *directory) {
    closedir(directory);
}

static void free_matches(void *found) {
    globfree(found);
}

static void add_matches(Expansion *expansion, const char *pattern) {
    glob_t found = {.gl_opendir = open_directory,
                    .gl_readdir = read_directory,
                    .gl_closedir = close_directory,
                    .gl_stat = checked_stat,
                    .gl_lstat = checked_lstat};
    int flags = GLOB_BRACE | GLOB_TILDE | GLOB_NOSORT | GLOB_ALTDIRFUNC;
    fail_push(free_matches, &found);
    if (glob(pattern, flags, warn_of_unread, &found) != 0) {
        fail(EXIT_INPUT, "%s: %s", pattern,
             strpbrk(pattern, "*?[{") ? "no file matches this pattern"
                                      : "No such file or directory");
    }
    qsort(found.gl_pathv, found.gl_pathc, sizeof(char *), compare_naturally);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *match = found.gl_pathv[i];
        if (!is_own_product(match) && !text_equals(file_name_of(match), "_SUCCESS") &&
            (found.gl_pathc == 1 || !is_empty_part(match))) {
            add_path(expansion, match, 0);
        }
    }
    fail_pop();
}

Names paths_expand(const Names *patterns) {
    Expansion expansion = {0};
    for (int i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i];
        int before = expansion.files.count;
        if (strcmp(pattern, "-") == 0 || generator_is_named(pattern) || format_is_frame(pattern)) {
            names_add(&expansion.files, pattern);
        } else if (!file_is_absent(pattern)) {
            add_path(&expansion, pattern, 0);
        } else {
            add_matches(&expansion, pattern);
        }
        if (expansion.files.count == before && (before == 0 || file_is_directory(pattern))) {
            fail(EXIT_INPUT, "%s: the directory holds no data files", pattern);
        }
    }
    return expansion.files;
}
