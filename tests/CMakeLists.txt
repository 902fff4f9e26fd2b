# Tests are found by name. A status of 77 means skipped.
#
#   unit/NAME_test.c        runs alone
#   unit/NAME_ranks_test.c  runs on one rank and on three
#   unit/NAME_gpu_test.c    needs a GPU, and has the label `gpu`; NAME may end in _ranks
#   e2e/test_NAME.py        runs the program, through pytest
#   fuzz/NAME_fuzz.c        is a fuzz target, and replays the files in fuzz/NAME/
#   programs/NAME.c         is built for the Python tests to run
#   preloads/NAME.c         is a library for them to put in LD_PRELOAD
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# Tests share the cores, so their threads and ranks must not spin while they wait.
set(environment OMP_WAIT_POLICY=passive OMPI_MCA_mpi_yield_when_idle=1
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    DLRM_BUILD=${PROJECT_BINARY_DIR} DLRM_SOURCE=${PROJECT_SOURCE_DIR})

file(GLOB_RECURSE support CONFIGURE_DEPENDS support/*.c)
add_library(dlrm_test_support STATIC ${support})
target_link_libraries(dlrm_test_support PUBLIC dlrm_app HDF5::HDF5 MPI::MPI_C ZLIB::ZLIB)

function(dlrm_test name label)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 LABELS ${label}
                       ENVIRONMENT "${environment}")
endfunction()

file(GLOB programs CONFIGURE_DEPENDS unit/*_test.c programs/*.c)
foreach(source ${programs})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE dlrm_test_support)
  if(name MATCHES "_gpu_test$")
    dlrm_test(${name} gpu ${name})
  elseif(name MATCHES "_test$")
    dlrm_test(${name} unit ${name})
  endif()
  if(name MATCHES "_ranks_gpu_test$")
    dlrm_test(${name}_on_3 gpu ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3
              $<TARGET_FILE:${name}>)
  elseif(name MATCHES "_ranks_test$")
    dlrm_test(${name}_on_3 unit ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3
              $<TARGET_FILE:${name}>)
  endif()
endforeach()

file(GLOB preloads CONFIGURE_DEPENDS preloads/*.c)
foreach(source ${preloads})
  cmake_path(GET source STEM name)
  add_library(${name} MODULE ${source})
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
endforeach()

# Products take another path where oneDNN has no AVX-512.
foreach(isa AVX2 SSE41)
  dlrm_test(matmul_test_in_${isa} unit ${CMAKE_COMMAND} -E env DNNL_MAX_CPU_ISA=${isa}
            $<TARGET_FILE:matmul_test>)
endforeach()

dlrm_test(library_ranks_test_in_callers_mpi unit ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2
          $<TARGET_FILE:library_ranks_test> own)

# The example in C, so that the warnings and clang-tidy see it.
add_executable(score_example ${PROJECT_SOURCE_DIR}/docs/examples/score.c)
target_link_libraries(score_example PRIVATE libdlrm)

add_subdirectory(fuzz)

set(venv $ENV{HOME}/.cache/dlrm/venv)
if(DEFINED ENV{DLRM_VENV})
  set(venv $ENV{DLRM_VENV})
endif()
find_program(DLRM_PYTHON python3 HINTS ${venv}/bin DOC "Python with the tests' packages")
file(GLOB scripts CONFIGURE_DEPENDS e2e/test_*.py)
set(pytest ${DLRM_PYTHON} -m pytest -q -rs -p no:cacheprovider)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  if(name STREQUAL "test_one_embedding") # a case for each of its four presets
    foreach(preset 128-graph 128-eager 2x64-graph 2x64-eager)
      dlrm_test(one-embedding-${preset} e2e ${pytest} ${script} -k ${preset})
    endforeach()
  else()
    dlrm_test(${name} e2e ${pytest} ${script})
  endif()
endforeach()
