dlrm_module(app USES data mlp embedding optim runtime
            LIBRARIES MPI::MPI_C dlrm::yaml dlrm::xxhash dlrm::deflate ZLIB::ZLIB)
target_compile_definitions(dlrm_app PRIVATE DLRM_VERSION="${PROJECT_VERSION}")

add_executable(dlrm main.c)
target_link_libraries(dlrm PRIVATE dlrm_app)

# The linker takes from the modules what the objects of library/ need.
set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/library/symbols.map)
add_library(libdlrm SHARED "$<FILTER:$<TARGET_OBJECTS:dlrm_app>,INCLUDE,/library/[^/]*$>")
target_link_libraries(libdlrm PRIVATE dlrm_app)
# OpenMP's threads outlive a call, so the library is never unloaded.
target_link_options(libdlrm PRIVATE LINKER:--version-script=${symbols} LINKER:-z,nodelete)
target_include_directories(libdlrm INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/library>
                           $<INSTALL_INTERFACE:include>)
set_target_properties(libdlrm PROPERTIES OUTPUT_NAME dlrm EXPORT_NAME dlrm LINK_DEPENDS ${symbols}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
