dlrm_module(data USES runtime
            LIBRARIES HDF5::HDF5 Iconv::Iconv dlrm::isal dlrm::zstd dlrm::zip dlrm::xxhash)
