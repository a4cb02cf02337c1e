# Each file in unit/ is one executable: unit/NAME.c becomes the target test_NAME, in build/tests.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_custom_target(unit_tests)
set(unit_timeout_s 120)
if(HEAPTALLY_SANITIZE)
	set(unit_timeout_s 600)
endif()
file(GLOB sources CONFIGURE_DEPENDS unit/*.c)
foreach(source ${sources})
	get_filename_component(name ${source} NAME_WE)
	string(REGEX REPLACE "^test_" "" name ${name})
	add_executable(test_${name} EXCLUDE_FROM_ALL ${source})
	target_link_libraries(test_${name} PRIVATE cli PkgConfig::cmocka)
	# What cmocka 2 wants in place of assert_in_range does not exist in cmocka 1.
	target_compile_definitions(test_${name} PRIVATE CMOCKA_DISABLE_DEPRECATION_WARNINGS)
	# A test that needs more than the rooms of the command says so in unit/NAME.cmake.
	include(unit/${name}.cmake OPTIONAL)
	add_dependencies(unit_tests test_${name})
	add_test(NAME unit.${name} COMMAND test_${name})
	set_tests_properties(unit.${name} PROPERTIES LABELS unit FIXTURES_REQUIRED built TIMEOUT ${unit_timeout_s})
endforeach()

add_executable(frame_tool tools/frame_tool.c)
target_link_libraries(frame_tool PRIVATE profile)
add_executable(rank_tool tools/rank_tool.c)
target_link_libraries(rank_tool PRIVATE profile)

add_executable(heap_tool tools/heap_tool.c)
target_link_libraries(heap_tool PRIVATE inspect)

add_executable(replay tools/replay.c)
target_link_libraries(replay PRIVATE collect)

pkg_check_modules(libunwind QUIET IMPORTED_TARGET libunwind)
if(libunwind_FOUND)
	set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
	add_agent(checking_agent tools/unwind_check.c)
	set_target_properties(checking_agent PROPERTIES EXCLUDE_FROM_ALL ON)
	target_compile_definitions(checking_agent PRIVATE HEAPTALLY_UNWIND_CHECK)
	target_link_libraries(checking_agent PRIVATE PkgConfig::libunwind)
	add_dependencies(unit_tests checking_agent)
endif()

add_test(NAME build_unit_tests COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target unit_tests)
set_tests_properties(build_unit_tests PROPERTIES FIXTURES_SETUP built)

add_test(NAME e2e COMMAND /usr/bin/python3 -m pytest -q -n auto tests/e2e WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(e2e PROPERTIES ENVIRONMENT HEAPTALLY_BUILD=${PROJECT_BINARY_DIR} RUN_SERIAL ON FIXTURES_REQUIRED built)

add_subdirectory(fuzz)
