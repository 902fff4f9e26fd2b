#include "data/arrays/links.h"

#include "data/arrays/hdf5.h"
#include "runtime/base/files.h"

#include <limits.h>
#include <unistd.h>

// A link that leads nowhere is left to whoever reads through it.
static herr_t add_files(hid_t group, const char *name, const H5L_info_t *link, void *files) {
    char path[PATH_MAX] = "";
    hid_t object = H5Oopen(group, name, H5P_DEFAULT);
    if (object < 0) {
        return 0;
    }
    if (link->type == H5L_TYPE_EXTERNAL && H5Fget_name(object, path, sizeof path) > 0) {
        names_add(files, path);
    }
    if (H5Iget_type(object) == H5I_DATASET) {
        hid_t creation = H5Dget_create_plist(object);
        for (int i = 0; i < H5Pget_external_count(creation); i++) {
            H5Pget_external(creation, (unsigned)i, sizeof path - 1, path, NULL, NULL);
            names_add(files, path);
        }
        H5Pclose(creation);
    }
    H5Oclose(object);
    return 0;
}

Names hdf5_linked_files(const char *path) {
    Names files = {0};
    hdf5_lock();
    Hdf5File file = hdf5_open(path, path);
    if (H5Lvisit(file.id, H5_INDEX_NAME, H5_ITER_INC, add_files, &files) < 0) {
        hdf5_fail_to_read(path);
    }
    hdf5_close(&file);
    hdf5_unlock();
    file_close(file.descriptor);
    return files;
}
