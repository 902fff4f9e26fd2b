# Makes the library dlrm_NAME from the sources in the calling folder. Those in a folder named `cuda`
# are built only with CUDA.
function(dlrm_module name)
  cmake_parse_arguments(module "" "" "USES;LIBRARIES;CUDA_LIBRARIES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c *.cu)
  list(REMOVE_ITEM sources main.c)
  if(NOT DLRM_CUDA)
    list(FILTER sources EXCLUDE REGEX "(^|/)cuda/")
  endif()
  add_library(dlrm_${name} STATIC ${sources})
  # The program and libdlrm share the objects. Calls between hidden symbols stay direct.
  set_target_properties(dlrm_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON
                        C_VISIBILITY_PRESET hidden)
  if(NOT sanitize) # a call of the library must fit a small stack
    target_compile_options(dlrm_${name} PRIVATE $<$<COMPILE_LANGUAGE:C>:-Wframe-larger-than=65536>)
  endif()
  list(TRANSFORM module_USES PREPEND dlrm_)
  target_include_directories(dlrm_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(dlrm_${name} PUBLIC ${module_USES} OpenMP::OpenMP_C Threads::Threads m
                        PRIVATE ${module_LIBRARIES})
  if(DLRM_CUDA)
    target_link_libraries(dlrm_${name} PRIVATE CUDA::cudart_static ${module_CUDA_LIBRARIES})
  endif()
endfunction()
