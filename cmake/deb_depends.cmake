# Run by CPack once the files are staged: the .deb depends on the C and C++ runtimes, as far as it does not carry them.
# dpkg-shlibdeps would also ask for the packages of the libraries that it does carry.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

set(private_folder ${CPACK_TEMPORARY_DIRECTORY}/usr/lib/gpubench)
file(GLOB binaries ${CPACK_TEMPORARY_DIRECTORY}/usr/bin/* ${private_folder}/*)
execute_process(COMMAND ${CPACK_GPUBENCH_OBJDUMP} --private-headers ${binaries}
  OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "GLIBC_[0-9.]+" versions "${headers}")
list(SORT versions COMPARE NATURAL)
list(GET versions -1 newest)
string(REPLACE GLIBC_ "" newest ${newest})

set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= ${newest})")
if(NOT EXISTS ${private_folder}/libstdc++.so.6)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libstdc++6 (>= ${CPACK_GPUBENCH_GCC})")
endif()
