// What writing and reading arrays share.
#pragma once

#include "runtime/base/numeric.h"

#include <hdf5.h>

// A new handle for the type. Both 16-bit types are floats to HDF5, so h5py reads their values.
static inline hid_t hdf5_type(Type type) {
    hid_t handle = H5Tcopy(type == TYPE_I64 ? H5T_STD_U64LE : H5T_IEEE_F32LE);
    if (type == TYPE_BF16 || type == TYPE_F16) {
        size_t exponent = type == TYPE_BF16 ? 8 : 5;
        H5Tset_fields(handle, 15, 15 - exponent, exponent, 0, 15 - exponent);
        H5Tset_precision(handle, 16);
        H5Tset_size(handle, 2);
        H5Tset_ebias(handle, ((size_t)1 << (exponent - 1)) - 1);
    }
    return handle;
}

// A new access list without file locks, which some network file systems lack. It also silences
// the library's own reports.
static inline hid_t hdf5_access(void) {
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(access, false, true);
    return access;
}
