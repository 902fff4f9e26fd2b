cmake_minimum_required(VERSION 3.22)
project(dlrm VERSION 0.1.0 LANGUAGES C DESCRIPTION "Trainer for click-through-rate models")

option(DLRM_CUDA "Build the CUDA back end if the toolkit is there" ON)
option(DLRM_WERROR "Treat warnings as errors" OFF)
option(DLRM_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(DLRM_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(DLRM_TESTS "Build the tests" ON)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/scripts/cmake)
include(Toolchain)
include(Libraries)
include(Module)

# A module may use only those that it names, and the linker holds it to that.
add_subdirectory(runtime)
add_subdirectory(optim)
add_subdirectory(embedding)
add_subdirectory(mlp)
add_subdirectory(data)
add_subdirectory(app)

include(Package)
include(Install)

if(DLRM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
