# Sources that CMake writes: the embedded configs/ folder.
file(GLOB config_files CONFIGURE_DEPENDS configs/*/*.json configs/*/*.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${config_files})
set(config_entries "")
foreach(path IN LISTS config_files)
  cmake_path(GET path STEM LAST_ONLY name)
  cmake_path(GET path PARENT_PATH folder)
  cmake_path(GET folder FILENAME folder)
  file(READ ${path} text)
  string(APPEND config_entries "    {\"${folder}\", \"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
configure_file(cmake/configs.cpp.in generated/configs.cpp @ONLY)

set(generated_sources ${PROJECT_BINARY_DIR}/generated/configs.cpp)
