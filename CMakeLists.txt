cmake_minimum_required(VERSION 3.25)
project(gpubench VERSION 0.1.0 DESCRIPTION "Verified GPU benchmarks" LANGUAGES C CXX)

option(GPUBENCH_CUDA "Build the CUDA backend" ON)
option(GPUBENCH_EVERY_CARD "Compile for every card by default, and not for this machine's" OFF)
option(GPUBENCH_TESTS "Build the tests" ON)
option(GPUBENCH_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
# oneDNN's own CMake package asks for OpenCL's headers on Debian, which the CPU engine does not need.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)
add_library(onednn INTERFACE IMPORTED)
target_include_directories(onednn INTERFACE ${DNNL_INCLUDE_DIR})
target_link_libraries(onednn INTERFACE ${DNNL_LIBRARY})
# Debian's PCRE2 has no CMake package.
find_path(PCRE2_INCLUDE_DIR pcre2.h REQUIRED)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)
add_library(pcre2 INTERFACE IMPORTED)
target_include_directories(pcre2 INTERFACE ${PCRE2_INCLUDE_DIR})
target_link_libraries(pcre2 INTERFACE ${PCRE2_LIBRARY})
add_library(yaml INTERFACE IMPORTED)
target_link_libraries(yaml INTERFACE $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)

# Include paths and warnings for everything that a host compiler builds.
add_library(gpubench_options INTERFACE)
target_include_directories(gpubench_options INTERFACE include src .)
target_compile_options(gpubench_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>"
  $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${GPUBENCH_WERROR}>>:-Werror>)

if(GPUBENCH_CUDA)
  include(cmake/cuda.cmake)
endif()
include(cmake/generated.cmake)
include(cmake/unity.cmake)

# Makes gpubench_NAME from a folder's sources: backend/cpu gives gpubench_backend_cpu.
function(add_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LIBRARIES")
  string(REGEX REPLACE "^src/" "" name ${folder})
  string(MAKE_C_IDENTIFIER gpubench_${name} target)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/src/cli/main\\.cpp$")
  if(name STREQUAL "backend/cuda" AND GPUBENCH_CUDA)
    list(FILTER sources EXCLUDE REGEX "/without_cuda\\.cpp$")
  elseif(name STREQUAL "backend/cuda")
    list(FILTER sources INCLUDE REGEX "/without_cuda\\.cpp$")
  endif()
  join_sources(sources ${target})
  if(name STREQUAL "workloads")
    add_library(${target} OBJECT ${sources}) # Nothing refers to a workload: each registers itself.
  else()
    add_library(${target} STATIC ${sources})
  endif()

  # Host code names the kernels and the CUDA runtime but links neither, so that tests can link doubles.
  list(REMOVE_ITEM arg_USES kernels)
  list(TRANSFORM arg_USES REPLACE "/" "_")
  list(TRANSFORM arg_USES PREPEND gpubench_)
  get_property(layers GLOBAL PROPERTY GPUBENCH_LAYERS)
  list(FILTER layers INCLUDE REGEX "^gpubench_(core|io)$")
  target_link_libraries(${target} PUBLIC gpubench_options fmt::fmt nlohmann_json::nlohmann_json ${layers} ${arg_USES}
    PRIVATE ${arg_LIBRARIES})
  set_property(GLOBAL APPEND PROPERTY GPUBENCH_LAYERS ${target})
endfunction()
include(cmake/layers.cmake)
get_property(layers GLOBAL PROPERTY GPUBENCH_LAYERS)
target_sources(gpubench_core PRIVATE ${configs_source})
target_sources(gpubench_results PRIVATE ${build_info_source})

add_library(gpubench_host INTERFACE)
target_sources(gpubench_host INTERFACE $<TARGET_OBJECTS:gpubench_workloads>)
target_link_libraries(gpubench_host INTERFACE ${layers})

# Linked after gpubench_host by whatever may touch a real card.
add_library(gpubench_native INTERFACE)
if(GPUBENCH_CUDA)
  target_link_libraries(gpubench_native INTERFACE gpubench_kernels CUDA::cudart_static)
endif()

add_executable(gpubench src/cli/main.cpp)
target_link_libraries(gpubench PRIVATE gpubench_host gpubench_native)
include(cmake/install.cmake)
include(cmake/packages.cmake)

if(GPUBENCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
