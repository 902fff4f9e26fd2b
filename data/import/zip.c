#include "data/import/zip.h"

#include "runtime/base/files.h"
#include "runtime/base/heartbeat.h"

#include <errno.h>
#include <zip.h>

enum { BUFFER_BYTES = 1 << 20 };

// Fails with the system's cause if the file could not be read, and else for damage.
static void expect(bool condition, const zip_error_t *error, const char *path) {
    int code = zip_error_code_zip(error);
    if (!condition && (code == ZIP_ER_OPEN || code == ZIP_ER_READ)) {
        errno = zip_error_code_system(error);
        file_fail_to_read(path);
    }
    if (!condition) {
        fail(EXIT_INPUT, "%s: the .npz file is cut short or damaged", path);
    }
}

static void close_archive(void *archive) {
    zip_discard(archive);
}

static void close_member(void *member) {
    zip_fclose(member);
}

// The library checks the CRC when a read reaches the end.
static int unpack(zip_t *archive, const zip_stat_t *entry, const char *path, const char *scratch) {
    bool likely = (entry->comp_method == ZIP_CM_STORE || entry->comp_method == ZIP_CM_DEFLATE) &&
                  entry->comp_size < (uint64_t)file_size(path);
    zip_file_t *member = likely ? zip_fopen_index(archive, entry->index, 0) : NULL;
    expect(member, zip_get_error(archive), path);
    fail_push(close_member, member);
    int output = file_create_unnamed(scratch);
    AUTO_FREE char *buffer = NEW(char, BUFFER_BYTES);
    int64_t written = 0, count;
    while ((count = zip_fread(member, buffer, BUFFER_BYTES)) > 0 &&
           (uint64_t)written < entry->size) {
        file_write_at(output, scratch, buffer, (size_t)count, written);
        written += count;
        heartbeat_tick();
    }
    expect(count == 0 && (uint64_t)written == entry->size, zip_file_get_error(member), path);
    fail_pop();
    return output;
}

static zip_t *open_archive(const char *path) {
    int code = ZIP_ER_OK;
    zip_t *archive = zip_open(path, ZIP_RDONLY, &code);
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    expect(archive, &error, path);
    return archive;
}

Names zip_members(const char *path) {
    zip_t *archive = open_archive(path);
    fail_push(close_archive, archive);
    Names members = {0};
    for (int64_t i = 0; i < zip_get_num_entries(archive, 0); i++) {
        const char *name = zip_get_name(archive, (zip_uint64_t)i, 0);
        expect(name, zip_get_error(archive), path);
        names_add(&members, name);
    }
    fail_pop();
    return members;
}

int zip_unpack(const char *path, const char *member, const char *scratch) {
    zip_t *archive = open_archive(path);
    fail_push(close_archive, archive);
    zip_stat_t entry;
    int output =
        zip_stat(archive, member, 0, &entry) == 0 ? unpack(archive, &entry, path, scratch) : -1;
    fail_pop();
    return output;
}
