# The product's own host objects, linked to kernels that the host compiler built and to doubles of NVIDIA's libraries.
find_package(Boost CONFIG REQUIRED COMPONENTS context)

file(GLOB arithmetic_sources CONFIGURE_DEPENDS arithmetic*.cpp)
file(GLOB cudnn_sources CONFIGURE_DEPENDS cudnn*.cpp)
add_library(virtual_doubles OBJECT ${arithmetic_sources} blas_rules.cpp cublas.cpp cublaslt.cpp ${cudnn_sources}
  host_mma.cpp library.cpp machine.cpp nvml.cpp platform.cpp profile.cpp runtime_devices.cpp runtime_functions.cpp
  runtime_memory.cpp runtime_peers.cpp runtime_streams.cpp)
target_link_libraries(virtual_doubles PRIVATE gpubench_options fmt::fmt)
target_compile_options(virtual_doubles PRIVATE -O0)
set_source_files_properties(${arithmetic_sources} host_mma.cpp PROPERTIES COMPILE_OPTIONS -O3)

# The product needs no nccl.h, but its double does.
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(NCCL_INCLUDE_DIR)
  target_sources(virtual_doubles PRIVATE nccl.cpp nccl_meeting.cpp nccl_traffic.cpp)
  target_include_directories(virtual_doubles SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  set_source_files_properties(platform.cpp PROPERTIES COMPILE_DEFINITIONS GPUBENCH_VIRTUAL_NCCL)
else()
  message(STATUS "There is no nccl.h, so the tests on several virtual GPUs will fail. gpubench itself does not need it")
endif()

set(as_kernel -include ${CMAKE_CURRENT_SOURCE_DIR}/host_simt.hpp -fno-strict-aliasing -Wno-unknown-pragmas)
set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${as_kernel}")

# `name` is everything below the CUDA backend, with the kernels and their memory built with the given flags.
function(add_virtual_gpu name)
  add_library(${name} STATIC ${kernel_sources} memory.cpp simt.cpp)
  target_link_libraries(${name} PRIVATE gpubench_options Boost::context fmt::fmt Threads::Threads)
  target_compile_options(${name} PRIVATE ${ARGN})
  target_link_options(${name} INTERFACE ${ARGN})
  # The product on top of it. GNU ld needs the archives in this order.
  add_library(host_on_${name} INTERFACE)
  target_sources(host_on_${name} INTERFACE $<TARGET_OBJECTS:virtual_doubles>)
  target_link_libraries(host_on_${name} INTERFACE gpubench_host gpubench_backend_cuda ${name})
endfunction()

set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
add_virtual_gpu(virtual_gpu)
add_virtual_gpu(virtual_gpu_sanitized -O1 -g1 ${sanitizers})

add_executable(gpubench-virtual cli_main.cpp)
target_link_libraries(gpubench-virtual PRIVATE host_on_virtual_gpu)

add_library(virtual_device_main OBJECT device_main.cpp)
target_link_libraries(virtual_device_main PRIVATE test_options)
add_executable(test_device_virtual)
target_link_libraries(test_device_virtual PRIVATE virtual_device_main device_test_objects test_support
  host_on_virtual_gpu)
add_executable(test_device_sanitized)
target_link_libraries(test_device_sanitized PRIVATE virtual_device_main device_test_objects test_support
  host_on_virtual_gpu_sanitized)

function(add_device_test name program profile filter)
  gpubench_add_test(${name} COMMAND ${program} --gtest_filter=${filter}
    ENVIRONMENT GPUBENCH_VIRTUAL=${profile} GPUBENCH_TEST_DEVICE=cuda:0)
endfunction()

# Each card sees both orders of threads. The whole networks take longest, and run once.
add_device_test(device-hopper test_device_virtual hopper *)
add_device_test(device-pascal test_device_virtual pascal+reverse -*NetworkModelTest*:FamiliesModelTest*:*gemma3_ring)
add_device_test(device-maxwell test_device_virtual maxwell *Op*)
# Each of these has tensor-core instructions of its own, and a limit on shared memory.
add_device_test(device-volta test_device_virtual volta *ProductLoops*)
add_device_test(device-turing test_device_virtual turing+reverse *ProductLoops*:FlashAttention*:*LinearOp*:WindowOp*)
add_device_test(device-ada test_device_virtual ada *ProductLoops*:FlashAttention*HeadSize)
add_device_test(sanitized-hopper test_device_sanitized hopper+reverse *Op*)
add_device_test(sanitized-pascal test_device_sanitized pascal *Op*)
add_device_test(sanitized-turing test_device_sanitized turing FlashAttention*:LinearOpTest.ManyRows*)

file(GLOB double_test_sources CONFIGURE_DEPENDS doubles/*_test.cpp)
add_executable(test_doubles ${double_test_sources})
set_source_files_properties(doubles/simt_test.cpp PROPERTIES COMPILE_OPTIONS "${as_kernel};${sanitizers}")
target_link_libraries(test_doubles PRIVATE test_options host_on_virtual_gpu_sanitized GTest::gtest_main)
gpubench_add_test(doubles COMMAND test_doubles ENVIRONMENT ASAN_OPTIONS=symbolize=0)

file(GLOB cli_test_sources CONFIGURE_DEPENDS cli/*_test.cpp)
join_sources(cli_test_sources test_virtual_cli)
add_executable(test_virtual_cli ${cli_test_sources})
target_link_libraries(test_virtual_cli PRIVATE test_support host_on_virtual_gpu GTest::gtest_main)
add_dependencies(test_virtual_cli gpubench-virtual)
gpubench_add_test(virtual-cli COMMAND test_virtual_cli)
find_program(PYTHON3 python3)
if(PYTHON3)
  gpubench_add_test(docs COMMAND ${PYTHON3} ${PROJECT_SOURCE_DIR}/tests/scripts/docs_test.py)
endif()

if(NCCL_INCLUDE_DIR)
  file(GLOB team_test_sources CONFIGURE_DEPENDS teams/*.cpp)
  join_sources(team_test_sources test_virtual_teams)
  add_executable(test_virtual_teams ${team_test_sources})
  target_include_directories(test_virtual_teams SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  target_link_libraries(test_virtual_teams PRIVATE test_support host_on_virtual_gpu GTest::gtest_main)
  gpubench_add_test(virtual-teams COMMAND test_virtual_teams)
endif()

file(GLOB count_test_sources CONFIGURE_DEPENDS *counts_test.cpp)
join_sources(count_test_sources test_counts)
add_executable(test_counts ${count_test_sources})
target_link_libraries(test_counts PRIVATE test_options host_on_virtual_gpu GTest::gtest_main)
gpubench_add_test(counts COMMAND test_counts)
