# The backend on real drivers: Mesa's lavapipe runs it, and RADV compiles it (docs/testing.md).
set(GPUBENCH_VULKAN_TEST_PREFIX "" CACHE PATH "A prefix with Vulkan's loader, lavapipe and the validation layers")
set(prefix ${GPUBENCH_VULKAN_TEST_PREFIX})

add_library(vulkan_test_loader STATIC test_loader.cpp)
target_link_libraries(vulkan_test_loader PUBLIC test_options vulkan_headers)
add_executable(test_vulkan main.cpp backend_test.cpp)
target_link_libraries(test_vulkan PRIVATE device_test_objects vulkan_test_loader test_support gpubench_host gpubench_native)
add_executable(gpubench-test-loader cli_main.cpp)
target_link_libraries(gpubench-test-loader PRIVATE vulkan_test_loader gpubench_host gpubench_native)
add_dependencies(test_vulkan gpubench gpubench-test-loader)
add_executable(test_vulkan_spills spills_test.cpp)
target_link_libraries(test_vulkan_spills PRIVATE vulkan_test_loader test_support gpubench_host gpubench_native GTest::gtest_main)

function(add_vulkan_test name driver)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "COMMAND;ENVIRONMENT")
  gpubench_add_test(${name} COMMAND ${arg_COMMAND} ENVIRONMENT GPUBENCH_TEST_DEVICE=vulkan:0 VK_DRIVER_FILES=${driver}
    LD_LIBRARY_PATH=${prefix}/lib VK_LAYER_PATH=${prefix}/share/vulkan/explicit_layer.d ${arg_ENVIRONMENT})
  if(NOT prefix OR NOT EXISTS ${driver})
    set_tests_properties(${name} PROPERTIES DISABLED ON) # CTest lists it among those that did not run.
  endif()
endfunction()

# Lavapipe spends the time compiling, so it does not optimise. Its cache does not tell one width from another.
function(add_lavapipe_test name lanes filter)
  math(EXPR bits "32 * ${lanes}")
  add_vulkan_test(${name} ${prefix}/share/vulkan/icd.d/lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json
    COMMAND test_vulkan --gtest_filter=${filter}
    ENVIRONMENT LP_NATIVE_VECTOR_WIDTH=${bits} GALLIVM_PERF=nopt MESA_SHADER_CACHE_DIR=${prefix}/cache-${lanes}-lanes ${ARGN})
  set_tests_properties(${name} PROPERTIES COST 300 TIMEOUT 3600) # They are long, so they start first.
endfunction()
add_lavapipe_test(vulkan-ops 8 -*ModelTest*)
# That one is about the seeded weights, which are the same on every device.
add_lavapipe_test(vulkan-models 8 *ModelTest*-*.SeededRoutersSpread*)
# Its matrices work only with 8 lanes. With 4 it stands for a K80, which has no optional arithmetic but fp64.
add_lavapipe_test(vulkan-4-lanes 4 *OpTest* GPUBENCH_TEST_VULKAN_HIDE=matrices,dot_product,fp16)
# With 16, fp64 crashes its compiler.
add_lavapipe_test(vulkan-16-lanes 16 *OpTest* GPUBENCH_TEST_VULKAN_HIDE=matrices,fp64)

foreach(family vega20 navi21 gfx1100)
  add_vulkan_test(vulkan-spills-${family} /usr/share/vulkan/icd.d/radeon_icd.${CMAKE_SYSTEM_PROCESSOR}.json
    COMMAND test_vulkan_spills ENVIRONMENT RADV_FORCE_FAMILY=${family})
  set_tests_properties(vulkan-spills-${family} PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED")
endforeach()
