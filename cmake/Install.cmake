# `cmake --install`, and `cpack` for a Debian package.

include(CMakePackageConfigHelpers)
set(SHARE ${CMAKE_INSTALL_DATADIR})
set(PACKAGE_FOLDER ${CMAKE_INSTALL_LIBDIR}/cmake/tilewood)

# Libraries from modules, Spack or conda are found again without LD_LIBRARY_PATH.
set_target_properties(tilewood libtilewood PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS tilewood)
install(TARGETS libtilewood EXPORT tilewood)
install(DIRECTORY include/tilewood TYPE INCLUDE)
install(DIRECTORY config examples jobs DESTINATION ${SHARE}/tilewood USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(PROGRAMS scripts/train_network.py DESTINATION ${SHARE}/tilewood)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(FILES packaging/tilewood.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES packaging/completion.bash DESTINATION ${SHARE}/bash-completion/completions RENAME tilewood)

install(EXPORT tilewood NAMESPACE tilewood:: FILE tilewood-config.cmake DESTINATION ${PACKAGE_FOLDER})
write_basic_package_version_file(tilewood-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tilewood-config-version.cmake DESTINATION ${PACKAGE_FOLDER})
file(RELATIVE_PATH HEADERS ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(packaging/tilewood.pc.in tilewood.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tilewood.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Tilewood developers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
include(CPack)
