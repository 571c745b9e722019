# Most of a file's compile time goes to the same library templates, so a folder is compiled as one unit.
# CMake's own unity files hold absolute paths, which would keep ccache from serving another checkout.
set(GPUBENCH_FILE_BY_FILE "" CACHE STRING "Targets to compile a file at a time, such as gpubench_backend_cpu")

# Replaces the list of sources in `variable` by one file that includes them all.
function(join_sources variable name)
  if(name IN_LIST GPUBENCH_FILE_BY_FILE)
    return()
  endif()
  set(includes "")
  foreach(source IN LISTS ${variable})
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(APPEND includes "#include \"${source}\"\n")
  endforeach()
  set(unit ${PROJECT_BINARY_DIR}/unity/${name}.cpp)
  file(CONFIGURE OUTPUT ${unit} CONTENT "${includes}")
  # GCC takes an included source for a header, in which a member of a local type would be a fault.
  set_source_files_properties(${unit} PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  set(${variable} ${unit} PARENT_SCOPE)
endfunction()
