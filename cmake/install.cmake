# What `cmake --install` leaves: a folder that can be moved, and needs neither the checkout nor the toolchain.

# Installs a program in bin/, and the libraries that it links in lib/gpubench/. More arguments go to install().
function(install_program target component)
  set(private_folder "$ORIGIN/../lib/gpubench")
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH ${private_folder} INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
  # Unlike a RUNPATH, an RPATH also serves the libraries' own needs, and comes before LD_LIBRARY_PATH.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
  install(TARGETS ${target} RUNTIME_DEPENDENCY_SET ${target} RUNTIME DESTINATION bin COMPONENT ${component} ${ARGN})

  # A distribution's C++ runtime stays behind: a machine whose glibc is new enough has its own, and an older copy would
  # keep that machine's cuDNN, NCCL or MPI from loading. conda-forge's is newer than any distribution's, and goes along.
  install(RUNTIME_DEPENDENCY_SET ${target}
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|dl|rt|pthread|resolv|util)\\.so"
    POST_EXCLUDE_REGEXES "^(/usr)?/lib(64)?/([^/]+/)?lib(stdc\\+\\+|gcc_s)[-.]"
    LIBRARY DESTINATION lib/gpubench COMPONENT ${component} ${ARGN})

  # CMake would keep the toolchain's folders, which it and conda-forge's compiler add for the build folder's sake.
  install(CODE "file(RPATH_SET FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/bin/${target}\"
    NEW_RPATH [[${private_folder}]])" COMPONENT ${component} ${ARGN})
endfunction()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME gpubench)
install_program(gpubench gpubench)

install(FILES LICENSE README.md DESTINATION share/doc/gpubench)
install(DIRECTORY docs DESTINATION share/doc/gpubench)
install(FILES configs/cards/README.md DESTINATION share/doc/gpubench/configs/cards)
install(FILES docs/suite.schema.json DESTINATION share/gpubench)

install(FILES configs/completion/bash.sh DESTINATION share/bash-completion/completions RENAME gpubench)
install(FILES configs/completion/fish.fish DESTINATION share/fish/vendor_completions.d RENAME gpubench.fish)
# zsh reads the first under /usr/local and on most distributions, and the second under Debian's /usr.
foreach(folder site-functions vendor-completions)
  install(FILES configs/completion/zsh.zsh DESTINATION share/zsh/${folder} RENAME _gpubench)
endforeach()
