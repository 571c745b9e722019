# The tarball and the .deb that `cpack` makes of the installed files.
set(variant cpu)
if(GPUBENCH_CUDA)
  set(variant cuda${CUDAToolkit_VERSION_MAJOR})
endif()
set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME gpubench-${PROJECT_VERSION}-${variant}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The gpubench project")
set(CPACK_PACKAGE_DESCRIPTION "Tells how fast a GPU is, whether that is normal, and if not, why.
To run on a card it needs NVIDIA's driver, cuBLAS and cuDNN, from any source, or a Vulkan driver.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/licenses.cmake ${CMAKE_CURRENT_LIST_DIR}/deb_depends.cmake)
set(CPACK_GPUBENCH_PROGRAM ${PROJECT_BINARY_DIR}/gpubench)
# One file of each library whose code is inside the program, by which to find its licence.
set(CPACK_GPUBENCH_COMPILED_IN ${CLI11_CONFIG} ${nlohmann_json_CONFIG})
if(GPUBENCH_CUDA)
  find_file(NVTX_HEADER nvtx3/nvToolsExt.h HINTS ${CUDAToolkit_INCLUDE_DIRS} REQUIRED)
  list(APPEND CPACK_GPUBENCH_COMPILED_IN ${CUDA_cudart_static_LIBRARY} ${NVTX_HEADER})
  set(CPACK_GPUBENCH_CUDA_BIN ${CUDAToolkit_BIN_DIR})
endif()
if(GPUBENCH_VULKAN)
  list(APPEND CPACK_GPUBENCH_COMPILED_IN ${VULKAN_INCLUDE_DIR}/vulkan/vulkan_core.h ${VMA_INCLUDE_DIR}/vk_mem_alloc.h)
  set(CPACK_GPUBENCH_VULKAN_SDK ${VULKAN_SDK})
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libvulkan1, mesa-vulkan-drivers")
endif()

set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_GPUBENCH_OBJDUMP ${CMAKE_OBJDUMP})
set(CPACK_GPUBENCH_GCC 12)  # The oldest that builds gpubench.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  string(REGEX MATCH "^[0-9]+" CPACK_GPUBENCH_GCC ${CMAKE_CXX_COMPILER_VERSION})
endif()
find_program(DPKG dpkg)  # CPack asks it for the processor's name.
if(DPKG)
  list(APPEND CPACK_GENERATOR DEB)
endif()
include(CPack)
