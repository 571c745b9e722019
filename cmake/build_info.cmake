# Run at each build, since the commit changes without CMake's knowledge. OUTPUT is touched only if it changes.
set(commit "")
if(EXISTS ${SOURCE}/.git)
  execute_process(COMMAND git -C ${SOURCE} describe --always --dirty --abbrev=10 --exclude=*
    OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()

string(REPLACE "," ";" architectures "${ARCHITECTURES}")
list(TRANSFORM architectures REPLACE "^([0-9]+[a-z]?)-virtual$" "compute_\\1")
list(TRANSFORM architectures REPLACE "^([0-9]+[a-z]?)(-real)?$" "sm_\\1")
list(TRANSFORM architectures REPLACE ".+" "\"\\0\"")
list(JOIN architectures ", " architectures)
configure_file(${SOURCE}/cmake/build_info.cpp.in ${OUTPUT} @ONLY)
