cmake_minimum_required(VERSION 3.18)
project(heaptally VERSION 0.1.0 LANGUAGES C ASM DESCRIPTION "Memory and resource profiler for Linux")

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/sanitizers.cmake)
include(cmake/libraries.cmake)
include(cmake/rooms.cmake)

# The build folder has the layout of an installation, so the program finds its parts alike in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/heaptally)

foreach(room base wire stop profile symbols query open views account measure graph patch launch inspect collect agent access record compat cli)
	add_subdirectory(src/${room})
endforeach()
include(cmake/web.cmake)
configure_file(include/heaptally_tracker.h include/heaptally_tracker.h COPYONLY)
install(FILES include/heaptally.h include/heaptally_tracker.h TYPE INCLUDE)
add_subdirectory(packaging)

# A plain build needs no test library. `cmake --build build --target unit_tests` builds the tests.
pkg_check_modules(cmocka QUIET IMPORTED_TARGET GLOBAL cmocka)
if(cmocka_FOUND)
	enable_testing()
	add_subdirectory(tests)
endif()
