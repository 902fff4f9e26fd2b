# The libraries that the modules link to, with the least version of each. docs/install.md lists them.
include(CheckCSourceCompiles)

# Stops unless `condition`, in the macros of the target's `header`, holds.
function(dlrm_require_version target header condition wanted)
  string(MAKE_C_IDENTIFIER "has_${wanted}" result)
  get_target_property(CMAKE_REQUIRED_INCLUDES ${target} INTERFACE_INCLUDE_DIRECTORIES)
  list(APPEND CMAKE_REQUIRED_INCLUDES ${CUDAToolkit_INCLUDE_DIRS})
  set(CMAKE_REQUIRED_QUIET ON)
  check_c_source_compiles("#include <${header}>
    _Static_assert(${condition}, \"too old\");
    int main(void) { return 0; }" ${result})
  if(NOT ${result})
    unset(${result} CACHE)
    list(GET CMAKE_REQUIRED_INCLUDES 0 place)
    message(FATAL_ERROR "dlrm needs ${wanted}, and ${header} in ${place} is not of such a version")
  endif()
endfunction()

find_package(Threads REQUIRED)
find_package(OpenMP 4.5 REQUIRED COMPONENTS C)
find_package(MPI 3.0 REQUIRED COMPONENTS C)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(ZLIB 1.2.11 REQUIRED)
find_package(Iconv REQUIRED) # a part of glibc, but a library of its own in conda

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
dlrm_find_library(isal isa-l.h isal libisal-dev)
dlrm_find_library(zip zip.h zip libzip-dev)
dlrm_find_library(json json-c/json.h json-c libjson-c-dev)

# HDF5 1.12.0 lacks the switch for file locks, which 1.10.7 has.
dlrm_require_version(HDF5::HDF5 H5public.h
  "H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && H5_VERS_MINOR == 10)"
  "HDF5 1.10.7, or 1.12.1 or later")
dlrm_require_version(dlrm::dnnl dnnl.h "DNNL_VERSION_MAJOR * 100 + DNNL_VERSION_MINOR >= 202"
  "oneDNN 2.2 or later")
dlrm_require_version(dlrm::xxhash xxhash.h "XXH_VERSION_NUMBER >= 800" "xxHash 0.8 or later")
dlrm_require_version(dlrm::zstd zstd.h "ZSTD_VERSION_NUMBER >= 10400" "zstd 1.4 or later")
dlrm_require_version(dlrm::deflate libdeflate.h "LIBDEFLATE_VERSION_MAJOR >= 1"
  "libdeflate 1.0 or later")
dlrm_require_version(dlrm::isal isa-l.h "ISAL_VERSION >= ISAL_MAKE_VERSION(2, 30, 0)"
  "ISA-L 2.30 or later")
dlrm_require_version(dlrm::zip zip.h "LIBZIP_VERSION_MAJOR >= 1" "libzip 1.0 or later")
dlrm_require_version(dlrm::json json-c/json_c_version.h "JSON_C_VERSION_NUM >= 15 << 8"
  "json-c 0.15 or later")
# libyaml's header has no version.
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(libyaml QUIET yaml-0.1)
  if(libyaml_VERSION AND libyaml_VERSION VERSION_LESS 0.2.1)
    message(FATAL_ERROR "dlrm needs libyaml 0.2.1 or later, and finds ${libyaml_VERSION}")
  endif()
endif()

if(DLRM_CUDA)
  find_package(CUDAToolkit 12.0 REQUIRED)
  dlrm_find_library(nccl nccl.h nccl "libnccl-dev, or pass -DDLRM_CUDA=OFF"
                    ${CUDAToolkit_LIBRARY_ROOT} ${CUDAToolkit_BIN_DIR}/..)
  dlrm_require_version(dlrm::nccl nccl.h "NCCL_VERSION_CODE >= 21400" "NCCL 2.14 or later")
endif()
