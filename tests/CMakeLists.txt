find_package(GTest CONFIG REQUIRED)

# Tests spend their time in the product's code, so their own is built for a quick compile.
add_library(test_options INTERFACE)
target_link_libraries(test_options INTERFACE gpubench_options GTest::gtest fmt::fmt nlohmann_json::nlohmann_json)
target_compile_options(test_options INTERFACE -O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
join_sources(support_sources test_support)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC test_options)

# Tests find tests/data and the binaries through the environment, so that a bundle can carry them elsewhere.
function(gpubench_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "COMMAND;ENVIRONMENT")
  add_test(NAME ${name} COMMAND ${arg_COMMAND} COMMAND_EXPAND_LISTS)
  set_tests_properties(${name} PROPERTIES TIMEOUT 1200 ENVIRONMENT
    "GPUBENCH_TEST_DATA=${PROJECT_SOURCE_DIR}/tests/data;GPUBENCH_TEST_BIN=${PROJECT_BINARY_DIR};${arg_ENVIRONMENT}")
endfunction()

# One program for each folder that mirrors the source: tests/graph/*.cpp becomes test_graph.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM folders REPLACE "/.*" "")
list(REMOVE_DUPLICATES folders)
list(REMOVE_ITEM folders cuda device llama_cpp virtual_gpu vulkan)
if(NOT GPUBENCH_VULKAN)
  list(FILTER folders EXCLUDE REGEX "^vulkan")
endif()
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  # A test of a vendor's header sets macros for it, and so is compiled alone.
  file(GLOB alone ${folder}/*_api_test.cpp)
  list(REMOVE_ITEM sources ${alone})
  join_sources(sources test_${folder})
  add_executable(test_${folder} ${sources} ${alone})
  target_link_libraries(test_${folder} PRIVATE test_support gpubench_host gpubench_native GTest::gtest_main)
  if(folder MATCHES "^vulkan")
    target_link_libraries(test_${folder} PRIVATE vulkan_headers)
  endif()
  gpubench_add_test(${folder} COMMAND test_${folder})
endforeach()

# Each folder links, whole, with only those that cmake/layers.cmake gives it.
add_library(empty_main OBJECT scripts/empty_main.cpp)
list(REMOVE_ITEM layers gpubench_workloads)
foreach(layer IN LISTS layers)
  add_executable(link_${layer} $<TARGET_OBJECTS:empty_main> $<TARGET_OBJECTS:${layer}>)
  target_link_libraries(link_${layer} PRIVATE ${layer} gpubench_native)
  set_target_properties(link_${layer} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

find_path(OPENMPI_INCLUDE_DIR mpi.h PATHS /usr/include/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu/openmpi PATH_SUFFIXES openmpi)
if(OPENMPI_INCLUDE_DIR)
  set_source_files_properties(system/mpi_api_test.cpp PROPERTIES COMPILE_OPTIONS "-idirafter;${OPENMPI_INCLUDE_DIR}")
endif()

# The op and model tests, which run on whichever device GPUBENCH_TEST_DEVICE names.
file(GLOB device_test_sources CONFIGURE_DEPENDS device/*_test.cpp)
join_sources(device_test_sources test_device)
add_library(device_test_objects OBJECT ${device_test_sources})
target_link_libraries(device_test_objects PRIVATE test_options)
add_executable(test_device device/native_main.cpp)
target_link_libraries(test_device PRIVATE device_test_objects test_support gpubench_host gpubench_native)
install_program(test_device checks EXCLUDE_FROM_ALL)
gpubench_add_test(device-cpu COMMAND test_device ENVIRONMENT GPUBENCH_TEST_DEVICE=cpu)
# That used the best instructions there are. Each set has kernels of its own, ours and oneDNN's, so the ops and the split
# models run again under each that this processor has. SSE41 is our portable loops.
foreach(entry SSE41:sse4_1 AVX2:avx2 AVX2_VNNI:avx_vnni AVX512_CORE:avx512bw AVX512_CORE_VNNI:avx512_vnni
        AVX512_CORE_BF16:avx512_bf16)
  string(REPLACE ":" ";" isa_and_flag ${entry})
  list(GET isa_and_flag 0 isa)
  string(TOLOWER ${isa} name)
  set(capped ${CMAKE_CURRENT_SOURCE_DIR}/scripts/with_instruction_set.sh ${isa_and_flag})
  gpubench_add_test(device-cpu-${name} COMMAND ${capped} $<TARGET_FILE:test_device> --gtest_filter=*OpTest*
    ENVIRONMENT GPUBENCH_TEST_DEVICE=cpu)
  gpubench_add_test(split-${name} COMMAND ${capped} $<TARGET_FILE:test_workloads> --gtest_filter=Split.*OfOneDevice)
  set_tests_properties(device-cpu-${name} split-${name} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

gpubench_add_test(toolchain COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/scripts/toolchain_test.sh)
gpubench_add_test(gpu-check COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/scripts/gpu_check_test.sh)
gpubench_add_test(completion COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/scripts/completion_test.sh)
gpubench_add_test(schema COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/scripts/schema_test.py)
set_tests_properties(schema PROPERTIES SKIP_RETURN_CODE 77)
gpubench_add_test(vendor-names COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/scripts/vendor_names_test.py)
gpubench_add_test(architectures COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/scripts/architectures_test.cmake)
gpubench_add_test(layers COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/scripts/layers_test.cmake)

if(GPUBENCH_CUDA)
  # The CUDA backend against the real libraries, as far as they go with no GPU.
  file(GLOB cuda_test_sources CONFIGURE_DEPENDS cuda/*.cpp)
  join_sources(cuda_test_sources test_cuda)
  add_executable(test_cuda ${cuda_test_sources})
  target_link_libraries(test_cuda PRIVATE test_support gpubench_host gpubench_native GTest::gtest_main)
  install_program(test_cuda checks EXCLUDE_FROM_ALL)
  gpubench_add_test(cuda COMMAND test_cuda)
  if(nvml_is_recent)
    gpubench_add_test(nvml-subset COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/scripts/nvml_subset_test.py ${CMAKE_CXX_COMPILER} ${NVML_HEADER})
  endif()

  gpubench_add_test(peak-instructions COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/scripts/peak_instructions_test.sh
    ${CUDAToolkit_BIN_DIR} $<FILTER:$<TARGET_OBJECTS:gpubench_kernels>,INCLUDE,product_loop>)
  gpubench_add_test(sass COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/scripts/sass_test.sh
    ${CUDAToolkit_BIN_DIR} $<TARGET_OBJECTS:gpubench_kernels>)
  set_tests_properties(peak-instructions sass PROPERTIES SKIP_RETURN_CODE 77)

  add_subdirectory(virtual_gpu)
endif()
if(GPUBENCH_VULKAN)
  add_subdirectory(vulkan)
endif()
add_subdirectory(llama_cpp)
