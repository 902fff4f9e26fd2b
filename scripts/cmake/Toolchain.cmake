# Languages and compiler flags.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Without contraction, every compiler and instruction set rounds a formula alike.
set(c_flags -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
    -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno -fno-trapping-math)
if(CMAKE_C_COMPILER_ID MATCHES Clang)
  list(APPEND c_flags -Wno-pass-failed) # `omp simd` is a hint, which clang may not take
elseif(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 12
    AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # Lets each clone copy with its widest vectors. Otherwise the AVX2 clones write a Float8 in halves
  # and stall on reading it whole.
  list(APPEND c_flags -mmove-max=512 -mstore-max=512)
endif()
set(cuda_flags --expt-relaxed-constexpr -lineinfo -Xcompiler=-Wall,-ffp-contract=off)
if(DLRM_WERROR)
  list(APPEND c_flags -Werror)
  list(APPEND cuda_flags --Werror=all-warnings)
endif()
if(DLRM_SANITIZE)
  set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=undefined)
elseif(DLRM_SANITIZE_THREADS)
  set(sanitize -fsanitize=thread)
endif()
if(sanitize)
  list(APPEND c_flags ${sanitize} -fno-omit-frame-pointer -g)
  add_link_options(${sanitize})
  set(DLRM_CUDA OFF)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_flags}>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
add_compile_definitions($<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)

if(DLRM_CUDA AND NOT CMAKE_CUDA_COMPILER)
  find_program(nvcc nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
  if(nvcc)
    set(CMAKE_CUDA_COMPILER ${nvcc} CACHE FILEPATH "CUDA compiler")
  else()
    message(STATUS "No CUDA toolkit found: building for the CPU only")
    set(DLRM_CUDA OFF)
  endif()
endif()

if(DLRM_CUDA)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_version)
  if(nvcc_version MATCHES "release ([0-9.]+)" AND CMAKE_MATCH_1 VERSION_LESS 12.0)
    message(FATAL_ERROR "dlrm needs CUDA 12.0 or later, and ${CMAKE_CUDA_COMPILER} is "
            "${CMAKE_MATCH_1}; -DDLRM_CUDA=OFF builds for the CPU only")
  endif()
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known)
    string(REGEX MATCHALL "[0-9]+" known "${known}")
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                    OUTPUT_VARIABLE local_gpus ERROR_QUIET)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]" architectures "${local_gpus}")
    list(TRANSFORM architectures REPLACE "\\." "")
    set(unknown ${architectures})
    list(REMOVE_ITEM unknown ${known})
    if(NOT architectures OR unknown) # no GPU, or one that this nvcc reaches only through PTX
      set(architectures 75-real 80 90a-real)
      foreach(blackwell 100 120)
        if(blackwell IN_LIST known)
          list(APPEND architectures ${blackwell}-real)
        endif()
      endforeach()
    endif()
    list(TRANSFORM architectures REPLACE "^90$" "90a") # with Hopper's own instructions
    list(REMOVE_DUPLICATES architectures)
    set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "GPU generations to build for")
  endif()
  set(CMAKE_CUDA_STANDARD 17)
  enable_language(CUDA)
  add_compile_definitions(DLRM_CUDA)
  # cuBLASLt is linked only for its place in the run path; mlp/ops/cuda/cublas.cu loads it.
  add_link_options(LINKER:--as-needed)
endif()
