option(DLRM_FUZZ "Link the fuzz targets with libFuzzer" OFF)

add_library(dlrm_fuzz_support STATIC target.c)
target_link_libraries(dlrm_fuzz_support PUBLIC dlrm_test_support dlrm::zip)

# A refusal ends the program, so it frees nothing: leaks are no finding here.
file(GLOB targets CONFIGURE_DEPENDS *_fuzz.c)
foreach(source ${targets})
  cmake_path(GET source STEM name)
  string(REPLACE _fuzz "" corpus ${name})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE dlrm_fuzz_support)
  if(DLRM_FUZZ)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(${name} PRIVATE replay.c)
    dlrm_test(${name} unit ${CMAKE_COMMAND} -E env ASAN_OPTIONS=detect_leaks=0
              $<TARGET_FILE:${name}> ${CMAKE_CURRENT_SOURCE_DIR}/${corpus})
  endif()
endforeach()
