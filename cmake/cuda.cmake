# The CUDA toolkit, the headers of the libraries that are opened at run time, and the kernels.
include(cmake/architectures.cmake)
set(requested_architectures "${CMAKE_CUDA_ARCHITECTURES}")
if(NOT requested_architectures)
  set(requested_architectures "$ENV{CUDAARCHS}")
endif()
enable_language(CUDA)
if(requested_architectures)
  set(CMAKE_CUDA_ARCHITECTURES ${requested_architectures})
else()
  # Kept out of the cache, so that each run of CMake looks at the cards again.
  unset(CMAKE_CUDA_ARCHITECTURES CACHE)
  default_architectures(CMAKE_CUDA_ARCHITECTURES)
endif()
message(STATUS "CUDA architectures: ${CMAKE_CUDA_ARCHITECTURES}")

find_package(CUDAToolkit 12 REQUIRED)
find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS} REQUIRED)
target_include_directories(gpubench_options SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS} ${CUDNN_INCLUDE_DIR})

# An nvml.h from before CUDA 12.8 lacks the newest calls.
find_file(NVML_HEADER nvml.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
if(NVML_HEADER)
  file(STRINGS ${NVML_HEADER} nvml_is_recent REGEX "define nvmlMarginTemperature_v1")
endif()

file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cu)
add_library(gpubench_kernels STATIC ${kernel_sources})
target_include_directories(gpubench_kernels PRIVATE include .)
set_target_properties(gpubench_kernels PROPERTIES CUDA_STANDARD 17 CUDA_STANDARD_REQUIRED ON)
target_compile_options(gpubench_kernels PRIVATE -Wno-deprecated-gpu-targets
  $<$<BOOL:${GPUBENCH_WERROR}>:--Werror=all-warnings>)

# Programs in the build folder look beside the headers for a library that the loader does not find.
cmake_path(GET CUDNN_INCLUDE_DIR PARENT_PATH cudnn_prefix)
file(WRITE ${PROJECT_BINARY_DIR}/toolkit-folders.txt "${CUDAToolkit_LIBRARY_DIR}:${cudnn_prefix}/lib:${cudnn_prefix}/lib64")
