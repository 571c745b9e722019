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
# Debian's PCRE2 has no CMake package.
find_path(PCRE2_INCLUDE_DIR pcre2.h REQUIRED)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)

# Include paths and warnings for everything that a host compiler builds.
add_library(gpubench_options INTERFACE)
target_include_directories(gpubench_options INTERFACE include src .)
target_compile_options(gpubench_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>"
  $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${GPUBENCH_WERROR}>>:-Werror>)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/src/(cli/main\\.cpp|backend/cuda/)")
if(GPUBENCH_CUDA)
  include(cmake/cuda.cmake)
  file(GLOB cuda_backend_sources CONFIGURE_DEPENDS src/backend/cuda/*.cpp)
  list(FILTER cuda_backend_sources EXCLUDE REGEX "/without_cuda\\.cpp$")
else()
  set(cuda_backend_sources src/backend/cuda/without_cuda.cpp)
endif()
include(cmake/generated.cmake)

# All host code. It names the kernels and the CUDA runtime but links neither, so that tests can link doubles.
add_library(gpubench_core STATIC ${core_sources} ${cuda_backend_sources} ${generated_sources})
target_link_libraries(gpubench_core PUBLIC gpubench_options fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE CLI11::CLI11 $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp> spdlog::spdlog
          OpenMP::OpenMP_CXX Threads::Threads ${DNNL_LIBRARY} ${PCRE2_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(gpubench_core SYSTEM PRIVATE ${DNNL_INCLUDE_DIR} ${PCRE2_INCLUDE_DIR})

# Object files, since nothing refers to a workload: each registers itself.
file(GLOB_RECURSE workload_sources CONFIGURE_DEPENDS workloads/*.cpp)
add_library(gpubench_workload_objects OBJECT ${workload_sources})
target_link_libraries(gpubench_workload_objects PRIVATE gpubench_options fmt::fmt nlohmann_json::nlohmann_json
  OpenMP::OpenMP_CXX)
add_library(gpubench_host INTERFACE)
target_sources(gpubench_host INTERFACE $<TARGET_OBJECTS:gpubench_workload_objects>)
target_link_libraries(gpubench_host INTERFACE gpubench_core)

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
