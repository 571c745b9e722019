# Vulkan's headers and allocator, and the shaders as SPIR-V in a generated source. The loader is never linked.
find_program(GLSLC glslc HINTS ${VULKAN_SDK}/bin REQUIRED)
find_path(VULKAN_INCLUDE_DIR vulkan/vulkan_core.h HINTS ${VULKAN_SDK}/include REQUIRED)
find_path(VMA_INCLUDE_DIR vk_mem_alloc.h HINTS ${VULKAN_SDK}/include PATH_SUFFIXES vma REQUIRED)
add_library(vulkan_headers INTERFACE IMPORTED)
# Copied, so that whatever else the SDK holds cannot hide a header of the toolchain.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/vulkan_include)
foreach(path ${VULKAN_INCLUDE_DIR}/vulkan ${VULKAN_INCLUDE_DIR}/vk_video ${VMA_INCLUDE_DIR}/vk_mem_alloc.h)
  file(COPY ${path} DESTINATION ${PROJECT_BINARY_DIR}/vulkan_include)
endforeach()
target_include_directories(vulkan_headers INTERFACE ${PROJECT_BINARY_DIR}/vulkan_include)
target_compile_definitions(vulkan_headers INTERFACE VK_NO_PROTOTYPES)
