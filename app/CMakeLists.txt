dlrm_module(app USES data mlp embedding optim runtime
            LIBRARIES MPI::MPI_C dlrm::yaml dlrm::xxhash dlrm::deflate ZLIB::ZLIB)
target_compile_definitions(dlrm_app PRIVATE DLRM_VERSION="${PROJECT_VERSION}")

add_executable(dlrm main.c)
target_link_libraries(dlrm PRIVATE dlrm_app)
