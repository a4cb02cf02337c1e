# What an installation has besides the programs. Every path in it is relative, so it can be moved.
include(CMakePackageConfigHelpers)
set(data ${CMAKE_INSTALL_DATADIR})

# The generator must run on the machine that builds.
if(NOT CMAKE_CROSSCOMPILING)
	set(made ${CMAKE_CURRENT_BINARY_DIR}/made)
	add_executable(manuals manuals.c man_pages.c completions.c)
	set_target_properties(manuals PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
	target_compile_definitions(manuals PRIVATE HEAPTALLY_VERSION="${PROJECT_VERSION}")
	target_link_libraries(manuals PRIVATE cli)
	add_custom_command(TARGET manuals POST_BUILD
		COMMAND ${CMAKE_COMMAND} -E rm -rf ${made}
		COMMAND ${CMAKE_COMMAND} -E make_directory ${made}
		COMMAND manuals ${made})
	install(DIRECTORY ${made}/ DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 FILES_MATCHING PATTERN *.1)
	install(FILES ${made}/heaptally DESTINATION ${data}/bash-completion/completions)
	# Zsh looks in the first under /usr/local and on most systems, and Debian's in the second under /usr.
	install(FILES ${made}/_heaptally DESTINATION ${data}/zsh/site-functions)
	install(FILES ${made}/_heaptally DESTINATION ${data}/zsh/vendor-completions)
	install(FILES ${made}/heaptally.fish DESTINATION ${data}/fish/vendor_completions.d)
endif()
install(FILES ../README.md ../CONTRIBUTING.md ../LICENSE TYPE DOC)
install(DIRECTORY ../docs TYPE DOC)
# In the checkout, the R package's heaptally.h is a link.
install(DIRECTORY ../languages/r ../languages/julia DESTINATION ${data}/heaptally
	REGEX "/(heaptally\\.h|compile_flags\\.txt|\\.[A-Za-z]+|.*\\.s?o)$" EXCLUDE)
install(FILES ../include/heaptally.h DESTINATION ${data}/heaptally/r/src)

file(RELATIVE_PATH include_from_pkgconfig ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(heaptally.pc.in heaptally.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/heaptally.pc DESTINATION ${data}/pkgconfig)

add_library(header INTERFACE)
set_target_properties(header PROPERTIES EXPORT_NAME heaptally)
install(TARGETS header EXPORT heaptally INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT heaptally FILE heaptally-config.cmake NAMESPACE heaptally:: DESTINATION ${data}/cmake/heaptally)
write_basic_package_version_file(heaptally-config-version.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/heaptally-config-version.cmake DESTINATION ${data}/cmake/heaptally)

# cmake/portable.cmake sets this. The step must follow the installation of all programs and libraries.
if(HEAPTALLY_BUNDLE_FROM)
	install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY
		COMMAND /usr/bin/python3 \"${CMAKE_CURRENT_SOURCE_DIR}/bundle.py\"
			\"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\" \"${HEAPTALLY_BUNDLE_FROM}\")")
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The heaptally authors")
set(CPACK_PACKAGE_DESCRIPTION "One command on an unmodified program tells where its memory went.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are opened only by the commands that need them.
string(REGEX MATCH "^[0-9]+" capstone_major ${capstone_VERSION})
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcapstone${capstone_major}, libmicrohttpd12")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libdebuginfod1, gcc")
include(CPack)
