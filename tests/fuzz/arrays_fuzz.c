// An input is an HDF5 or .npz file, or .npy files one after the other. Those are read as TorchRec's
// set, as the DLRM reference's archive and as an archive by column. Each is refused as bad input,
// or gives rows.
#include "tests/fuzz/target.h"

#include <zip.h>

#define NPY_MAGIC "\x93NUMPY"

static char *write_archive(const char *const *members, const Cell *arrays, int count) {
    char *path = target_write("arrays.npz", cell_of(""));
    zip_t *archive = zip_open(path, ZIP_TRUNCATE, NULL);
    REQUIRE(archive);
    for (int i = 0; i < count; i++) {
        zip_source_t *source = zip_source_buffer(archive, arrays[i].at, arrays[i].length, 0);
        REQUIRE(zip_file_add(archive, members[i], source, 0) == i);
        zip_set_file_compression(archive, (zip_uint64_t)i, ZIP_CM_STORE, 0);
    }
    REQUIRE(zip_close(archive) == 0);
    return path;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    static const char *const set[] = {"day_dense.npy", "day_sparse.npy", "day_labels.npy"};
    static const char *const reference[] = {"X_int.npy", "X_cat.npy", "y.npy"};
    static const char *const columns[] = {"y.npy", "x.npy", "user.npy", "item.npy", "tags.npy"};
    AUTO_SCOPE;
    Cell rest = {.at = (const char *)bytes, .length = count}, arrays[COUNT_OF(columns)];
    ImportSpec named = target_spec(count), plain = {.scratch = named.scratch};
    if (count >= 4 && (memcmp(bytes, "PK\3\4", 4) == 0 || memcmp(bytes, "\x89HDF", 4) == 0)) {
        char *path = target_write("arrays.npz", rest);
        target_load(path, &named);
        target_load(path, &plain);
        return 0;
    }
    int found = 0;
    for (target_split(&rest, NPY_MAGIC); rest.length > 0 && found < COUNT_OF(arrays); found++) {
        Cell body = target_split(&rest, NPY_MAGIC);
        arrays[found] = (Cell){body.at - strlen(NPY_MAGIC), body.length + strlen(NPY_MAGIC)};
    }
    if (found == COUNT_OF(set)) {
        char *path = NULL;
        for (int i = 0; i < found; i++) {
            path = target_write(set[i], arrays[i]);
        }
        target_load(path, &plain);
        target_load(write_archive(reference, arrays, found), &plain);
    } else if (found > 0) {
        target_load(write_archive(columns, arrays, found), &named);
    }
    return 0;
}
