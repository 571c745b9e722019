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
target_compile_definitions(vulkan_headers INTERFACE VMA_STATIC_VULKAN_FUNCTIONS=0 VMA_DYNAMIC_VULKAN_FUNCTIONS=1
  VMA_VULKAN_VERSION=1002000 VMA_STATS_STRING_ENABLED=0)

set(shader_folder ${PROJECT_SOURCE_DIR}/src/backend/vulkan/shaders)
set(spirv_folder ${PROJECT_BINARY_DIR}/generated/spirv)
file(GLOB shader_includes CONFIGURE_DEPENDS ${shader_folder}/*.glsl ${shader_folder}/*.h)

# Compiles SHADER.comp into the module that the code knows as SHADER followed by `variant`. Further arguments are macros.
macro(add_spirv shader variant)
  string(TOUPPER ${shader} section)
  set(macros ${section} ${ARGN})
  list(TRANSFORM macros PREPEND -D)
  add_custom_command(OUTPUT ${spirv_folder}/${shader}${variant}.inc DEPENDS ${shader_folder}/${shader}.comp ${shader_includes}
    COMMAND ${GLSLC} --target-env=vulkan1.2 -Werror -mfmt=c ${macros} ${shader_folder}/${shader}.comp
            -o ${spirv_folder}/${shader}${variant}.inc VERBATIM)
  list(APPEND spirv_files ${spirv_folder}/${shader}${variant}.inc)
  string(APPEND spirv_arrays "const std::uint32_t ${shader}${variant}[] =\n#include \"spirv/${shader}${variant}.inc\"\n;\n")
  string(APPEND spirv_entries "      {\"${shader}${variant}\", ${shader}${variant}},\n")
endmacro()

file(GLOB shaders CONFIGURE_DEPENDS RELATIVE ${shader_folder} ${shader_folder}/*.comp)
list(TRANSFORM shaders REPLACE "\\.comp$" "")
list(REMOVE_ITEM shaders product product_loop)
foreach(shader IN LISTS shaders)
  add_spirv(${shader} "")
endforeach()
# A driver refuses a module that names a feature it lacks, so each kind of arithmetic has its own.
foreach(shader product product_loop)
  add_spirv(${shader} _fp64 ELEMENT_BYTES=8 SUM=double)
  add_spirv(${shader} _fp32 ELEMENT_BYTES=4 SUM=float)
  add_spirv(${shader} _fp16 ELEMENT_BYTES=2 SUM=float16_t)
  add_spirv(${shader} _int8 ELEMENT_BYTES=1 SUM=int DOT_PRODUCT)
  add_spirv(${shader} _matrix_fp16 ELEMENT_BYTES=2 SUM=float MATRICES)
  add_spirv(${shader} _matrix_fp16_sums ELEMENT_BYTES=2 SUM=float16_t MATRICES)
  add_spirv(${shader} _matrix_int8 ELEMENT_BYTES=1 SUM=int MATRICES)
endforeach()
add_spirv(product _quantized ELEMENT_BYTES=1 SUM=float DOT_PRODUCT QUANTIZED)
add_spirv(matvec _quantized DOT_PRODUCT)

configure_file(cmake/spirv.cpp.in ${PROJECT_BINARY_DIR}/generated/spirv.cpp @ONLY)
file(MAKE_DIRECTORY ${spirv_folder})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/vma.cpp CONTENT "#define VMA_IMPLEMENTATION\n#include <vk_mem_alloc.h>\n")
add_library(vulkan_support STATIC ${PROJECT_BINARY_DIR}/generated/spirv.cpp ${PROJECT_BINARY_DIR}/generated/vma.cpp ${spirv_files})
target_link_libraries(vulkan_support PUBLIC vulkan_headers PRIVATE gpubench_options)
