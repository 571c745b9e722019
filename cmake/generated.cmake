# Sources that CMake writes: the embedded configs/ folder, and what the binary was built from.
file(GLOB config_files CONFIGURE_DEPENDS configs/*/*.json configs/*/*.yaml configs/completion/*)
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

set(compiler "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
set(architectures "")
if(GPUBENCH_CUDA)
  string(APPEND compiler ", nvcc ${CMAKE_CUDA_COMPILER_VERSION}")
  set(architectures ${CMAKE_CUDA_ARCHITECTURES})
  if(architectures STREQUAL "native")
    set(architectures ${CMAKE_CUDA_ARCHITECTURES_NATIVE})
  endif()
  list(JOIN architectures "," architectures)
endif()
set(build_info_source ${PROJECT_BINARY_DIR}/generated/build_info.cpp)
add_custom_target(gpubench_build_info BYPRODUCTS ${build_info_source} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${build_info_source} -DVERSION=${PROJECT_VERSION}
          -DCOMPILER=${compiler} -DARCHITECTURES=${architectures} -P ${PROJECT_SOURCE_DIR}/cmake/build_info.cmake)

set(generated_sources ${PROJECT_BINARY_DIR}/generated/configs.cpp ${build_info_source})
