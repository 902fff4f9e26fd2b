dlrm_module(data USES runtime
            LIBRARIES HDF5::HDF5 dlrm::isal dlrm::zstd dlrm::zip dlrm::xxhash)
