# Each test_*.c is a cmocka program. The other sources here are helpers that any of them may use.
pkg_check_modules(CMOCKA QUIET IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
  message(STATUS "No cmocka: the C tests are left out")
  return()
endif()

file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
if(WIN32) # These test control groups, and replace the heap of shared libraries.
  list(FILTER test_sources EXCLUDE REGEX "/test_(cgroup|library_allocation).c$")
endif()
file(GLOB helper_sources CONFIGURE_DEPENDS *.c)
list(FILTER helper_sources EXCLUDE REGEX "/test_[^/]*$")
set(model_folder ${CMAKE_CURRENT_BINARY_DIR}/models)

add_library(satu_test_helpers STATIC ${helper_sources})
target_include_directories(satu_test_helpers PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(satu_test_helpers PUBLIC TEST_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
                                                    TEST_MODEL_FOLDER="${model_folder}")
if(CMAKE_CROSSCOMPILING)
  target_compile_definitions(satu_test_helpers PUBLIC TEST_EMULATED)
endif()
target_link_libraries(satu_test_helpers PUBLIC satu_static PkgConfig::CMOCKA -pthread m)

# The models are written when the tests run, so that building needs no Python packages.
find_package(Python COMPONENTS Interpreter QUIET)
add_test(NAME write_models COMMAND ${Python_EXECUTABLE} -m c.write_models ${model_folder}
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
set_tests_properties(write_models PROPERTIES FIXTURES_SETUP models)

foreach(source ${test_sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE satu_test_helpers)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED models TIMEOUT 600)
  # A test that includes heap.h counts and limits the library's allocations.
  file(STRINGS ${source} watches_heap REGEX "#include \"heap.h\"")
  if(watches_heap)
    target_link_options(${name} PRIVATE
                        LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=satu_system_allocate)
  endif()
  file(STRINGS ${source} simulates_clock REGEX "#include \"simulated_clock.h\"")
  if(simulates_clock)
    target_link_options(${name} PRIVATE LINKER:--wrap=satu_now_ns,--wrap=nanosleep)
  endif()
endforeach()
target_link_libraries(test_tools_allocation PRIVATE PkgConfig::PACKAGES)
target_link_options(test_threads PRIVATE LINKER:--wrap=satu_thread_start)
target_link_options(test_train PRIVATE LINKER:--wrap=satu_fs_write,--wrap=satu_fs_flush,--wrap=satu_fs_commit)

if(WIN32) # The rest serve Python tests on this machine.
  return()
endif()

# The Python tests load the mock as a library.
add_library(mock MODULE mock_plugin.c)
target_include_directories(mock PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(mock PRIVATE m)
set_target_properties(mock PROPERTIES PREFIX "" SUFFIX .so)

add_library(litert_probe MODULE litert_probe/probe.c)
target_include_directories(litert_probe PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(litert_probe PRIVATE satu_static)
set_target_properties(litert_probe PROPERTIES PREFIX "" SUFFIX .so)

# Writes docs/operators.md. A Python test uses it to check that the page is current.
add_executable(operator_table ${PROJECT_SOURCE_DIR}/scripts/operator_table.c)
target_include_directories(operator_table PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(operator_table PRIVATE satu_static)
