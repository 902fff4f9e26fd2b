// Opens files, and lists their links.
#include "data/hdf5/library.h"

#include "runtime/base/files.h"

#include <limits.h>

Hdf5File hdf5_try_open(const char *path) {
    HDF5_LOCKED;
    hid_t id = hdf5_hold(H5Fopen(path, H5F_ACC_RDONLY, hdf5_file_access()));
    return (Hdf5File){.id = id, .descriptor = -1, .path = path, .name = path};
}

Hdf5File hdf5_open(const char *path, const char *name) {
    Hdf5File file = {.descriptor = file_open_input(path), .path = path, .name = name};
    HDF5_LOCKED;
    file.id = hdf5_check_read(hdf5_hold(H5Fopen(path, H5F_ACC_RDONLY, hdf5_file_access())), name);
    return file;
}

void hdf5_leave_to_arrays(const Hdf5File *file) {
    HDF5_LOCKED;
    hdf5_release(file->id);
}

void hdf5_close(const Hdf5File *file) {
    hdf5_leave_to_arrays(file);
    file_close(file->descriptor);
}

bool hdf5_has(const Hdf5File *file, const char *path) {
    HDF5_LOCKED;
    return hdf5_check_read(H5Lexists(file->id, path, H5P_DEFAULT), file->name) > 0;
}

bool hdf5_is_group(const Hdf5File *file, const char *path) {
    HDF5_LOCKED;
    return hdf5_temporary(H5Gopen2(file->id, path, H5P_DEFAULT)) >= 0;
}

typedef struct LinkList {
    Names names;
    const char *next;
    Failure failure;
} LinkList;

static void add_next_link(void *context) {
    LinkList *list = context;
    names_add(&list->names, list->next);
}

// A failure must not jump over the library's frames, so it stops the walk with a result of 1.
static herr_t add_link(UNUSED hid_t group, const char *name, UNUSED const H5L_info_t *info,
                       void *context) {
    LinkList *list = context;
    list->next = name;
    return !fail_trap(add_next_link, list, &list->failure);
}

static Names links_found(const Hdf5File *file, const LinkList *list, herr_t result) {
    if (hdf5_check_read(result, file->name) > 0) {
        fail_with(&list->failure);
    }
    return list->names;
}

Names hdf5_all_links(const Hdf5File *file) {
    LinkList list = {0};
    return links_found(file, &list,
                       H5Lvisit(file->id, H5_INDEX_NAME, H5_ITER_INC, add_link, &list));
}

Names hdf5_members(const Hdf5File *file, const char *group) {
    HDF5_LOCKED;
    LinkList list = {0};
    hid_t id = hdf5_temporary(H5Gopen2(file->id, group, H5P_DEFAULT));
    if (id < 0) {
        fail(EXIT_INPUT, "%s: %s must be a group (%s)", file->name, group, hdf5_error());
    }
    return links_found(file, &list,
                       H5Literate(id, H5_INDEX_NAME, H5_ITER_INC, NULL, add_link, &list));
}

// A link that leads nowhere is left to whoever reads through it.
static void add_linked_files(const Hdf5File *file, const char *name, Names *files) {
    HDF5_LOCKED;
    char path[PATH_MAX] = "";
    H5L_info_t link;
    hid_t object = hdf5_temporary(H5Oopen(file->id, name, H5P_DEFAULT));
    if (H5Lget_info(file->id, name, &link, H5P_DEFAULT) >= 0 && link.type == H5L_TYPE_EXTERNAL &&
        H5Fget_name(object, path, sizeof path) > 0) {
        names_add(files, path);
    }
    hid_t creation = hdf5_temporary(H5Dget_create_plist(object)); // of a dataset only
    for (int i = 0; creation >= 0 && i < H5Pget_external_count(creation); i++) {
        H5Pget_external(creation, (unsigned)i, sizeof path - 1, path, NULL, NULL);
        names_add(files, path);
    }
}

Names hdf5_linked_files(const char *path) {
    HDF5_LOCKED;
    Hdf5File file = hdf5_open(path, path);
    Names links = hdf5_all_links(&file), files = {0};
    for (int i = 0; i < links.count; i++) {
        add_linked_files(&file, links.items[i], &files);
    }
    names_free(&links);
    hdf5_close(&file);
    return files;
}
