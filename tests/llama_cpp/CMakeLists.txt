# Not in CTest, as it needs a download: scripts/llama-cpp-check runs it.
add_executable(test_llama_cpp llama_cpp_test.cpp)
target_link_libraries(test_llama_cpp PRIVATE test_support gpubench_host gpubench_native GTest::gtest_main)
