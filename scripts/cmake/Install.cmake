# What `cmake --install` and CPack put in place. The program finds its files at ../share/dlrm, so an
# installed tree can be moved. In the build directory, links to the sources stand in for them.
set(shared share/dlrm)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${shared}/python)
foreach(directory configs python/dlrm)
  cmake_path(GET directory PARENT_PATH parent)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${directory} ${PROJECT_BINARY_DIR}/${shared}/${directory}
       SYMBOLIC)
  install(DIRECTORY ${directory} DESTINATION ${shared}/${parent} USE_SOURCE_PERMISSIONS
          PATTERN __pycache__ EXCLUDE)
endforeach()

# Libraries outside the system's directories, as in a conda environment, are found where they were.
set_target_properties(dlrm PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS dlrm DESTINATION bin)
install(PROGRAMS python/dlrm-onnx DESTINATION bin)
install(PROGRAMS scripts/train.sbatch DESTINATION ${shared})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/dlrm-onnx ${PROJECT_BINARY_DIR}/dlrm-onnx SYMBOLIC)
install(FILES README.md DESTINATION share/doc/dlrm)
install(DIRECTORY docs DESTINATION share/doc/dlrm PATTERN __pycache__ EXCLUDE)

# The program writes its own manual and completion, from its tables of commands and keys.
add_custom_command(OUTPUT dlrm.1.gz dlrm.bash DEPENDS dlrm
                   COMMAND dlrm --manual > dlrm.1 COMMAND gzip -9nf dlrm.1
                   COMMAND dlrm --completion > dlrm.bash)
add_custom_target(manual ALL DEPENDS dlrm.1.gz dlrm.bash)
install(FILES ${PROJECT_BINARY_DIR}/dlrm.1.gz DESTINATION share/man/man1)
install(FILES ${PROJECT_BINARY_DIR}/dlrm.bash DESTINATION share/bash-completion/completions
        RENAME dlrm)

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
find_program(FILE_PROGRAM file)
if(DPKG_SHLIBDEPS AND FILE_PROGRAM)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_CONTACT "The dlrm developers" CACHE STRING "The packages' maintainer")
set(CPACK_PACKAGE_FILE_NAME dlrm-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION
    "Trains deep learning recommendation models (DLRM) on CPUs and NVIDIA GPUs, with embedding
tables sharded over MPI ranks.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, python3-onnx")
# The launcher must be that of the MPI library, which dpkg-shlibdeps cannot know.
if(MPI_C_LIBRARIES MATCHES mpich)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS mpich)
else()
  set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
endif()
include(CPack)
