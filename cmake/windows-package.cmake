# The DLL, and what `make windows` puts beside the command.

# The DLL exports the functions that the headers declare. An attribute in the objects would make the static library
# export them too, from any program.
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/satu/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set(exports "")
foreach(header ${headers})
  file(READ ${header} text)
  string(REGEX MATCHALL "\nSATU_[A-Z_]*API [^(;]*[ *\n]satu_[a-z0-9_]+\\(" declarations "${text}")
  list(TRANSFORM declarations REPLACE "^.*[ *\n](satu_[a-z0-9_]+)\\($" "\\1")
  list(APPEND exports ${declarations})
endforeach()
list(REMOVE_ITEM exports satu_plugin_entry)
list(JOIN exports "\n" exports)
file(CONFIGURE OUTPUT satu.def CONTENT "EXPORTS\n${exports}\n")
target_sources(satu_shared PRIVATE ${PROJECT_BINARY_DIR}/satu.def)
set_target_properties(satu_shared PROPERTIES PREFIX "" IMPORT_PREFIX "" IMPORT_SUFFIX .lib)

install(TARGETS satu_shared RUNTIME DESTINATION . COMPONENT windows ARCHIVE DESTINATION lib COMPONENT windows)
install(FILES ${PROJECT_BINARY_DIR}/satu.def DESTINATION lib COMPONENT windows)
install(DIRECTORY include/satu DESTINATION include COMPONENT windows)
install(FILES LICENSE DESTINATION . COMPONENT windows)
install(DIRECTORY ${satu_built_libraries}/licenses DESTINATION . COMPONENT windows PATTERN cmocka.txt EXCLUDE)
