# The libraries that the modules link to.
find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(MPI REQUIRED COMPONENTS C)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(ZLIB REQUIRED)

# Makes the target dlrm::NAME from a header and a library.
function(dlrm_find_library name header library package)
  find_path(${name}_INCLUDE_DIR ${header} HINTS ${ARGN} PATH_SUFFIXES include)
  find_library(${name}_LIBRARY ${library} HINTS ${ARGN} PATH_SUFFIXES lib64 lib)
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    message(FATAL_ERROR "${header} or lib${library} is missing: install ${package}")
  endif()
  add_library(dlrm::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(dlrm::${name} PROPERTIES IMPORTED_LOCATION ${${name}_LIBRARY}
                        INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()

dlrm_find_library(yaml yaml.h yaml libyaml-dev)
dlrm_find_library(dnnl dnnl.h dnnl libdnnl-dev)
dlrm_find_library(xxhash xxhash.h xxhash libxxhash-dev)
dlrm_find_library(zstd zstd.h zstd libzstd-dev)
dlrm_find_library(deflate libdeflate.h deflate libdeflate-dev)

if(DLRM_CUDA)
  find_package(CUDAToolkit REQUIRED)
  dlrm_find_library(nccl nccl.h nccl "libnccl-dev, or pass -DDLRM_CUDA=OFF"
                    ${CUDAToolkit_LIBRARY_ROOT} ${CUDAToolkit_BIN_DIR}/..)
endif()
