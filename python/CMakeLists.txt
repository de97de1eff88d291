find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_Development.Module_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "The Python package needs Python's development files (python3-dev on Debian)")
  endif()
  message(STATUS "No development files for Python 3.11 or later: the Python package is left out")
  return()
endif()

set(package_folder ${PROJECT_BINARY_DIR}/python/satu)
file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
Python_add_library(satu_python MODULE ${native_sources})
set_target_properties(satu_python PROPERTIES OUTPUT_NAME _native SUFFIX .abi3.so
                                             LIBRARY_OUTPUT_DIRECTORY ${package_folder})
target_compile_definitions(satu_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(satu_python PRIVATE satu_static) # satu.h stays exported, for a package's custom operators.

if(satu_built_libraries) # Other extensions must not find this one's copies of them.
  list(TRANSFORM PACKAGES_LIBRARIES REPLACE .+ "LINKER:--exclude-libs,lib\\0.a" OUTPUT_VARIABLE private_libraries)
  target_link_options(satu_python PRIVATE ${private_libraries})
endif()

if(SKBUILD)
  install(TARGETS satu_python LIBRARY DESTINATION satu COMPONENT python)
  return()
endif()

# Links beside the extension make the build folder's package importable, and keep it current.
file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/satu satu/*.py satu/*.pyi
     satu/py.typed)
foreach(name ${package_files})
  cmake_path(GET name PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package_folder}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/satu/${name} ${package_folder}/${name} SYMBOLIC)
endforeach()
