dlrm_module(data USES runtime
            LIBRARIES HDF5::HDF5 ZLIB::ZLIB dlrm::zstd dlrm::zip dlrm::xxhash)
