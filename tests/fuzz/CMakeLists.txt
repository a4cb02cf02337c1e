# Each file in targets/ is one fuzzer: targets/NAME.c becomes the target fuzz_NAME, in fuzzers/ of the build folder.
file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
include_directories(.)
# seeds.py puts the programs whose memory is read beside the fuzzers' build folders.
add_compile_definitions(FUZZ_SUBJECTS="${PROJECT_BINARY_DIR}/../fuzz-subjects")
if(NOT HEAPTALLY_SANITIZE STREQUAL "fuzzer")
	# Other builds only compile them, which keeps them in step with the code and gives clang-tidy their flags.
	add_library(fuzz OBJECT fuzz.c tables.c ${targets})
	return()
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzzers)
file(GLOB_RECURSE unwind_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/unwind/*.c)
add_library(unwind STATIC ${unwind_sources})
# Bad tables may place a saved word anywhere, and our processors load it all the same.
target_compile_options(unwind PRIVATE -fno-sanitize=alignment)

add_library(fuzz STATIC fuzz.c tables.c)
target_link_libraries(fuzz PUBLIC cli unwind)
target_link_options(fuzz PUBLIC -fsanitize=fuzzer)
foreach(source ${targets})
	get_filename_component(name ${source} NAME_WE)
	add_executable(fuzz_${name} ${source})
	set_target_properties(fuzz_${name} PROPERTIES OUTPUT_NAME ${name})
	target_link_libraries(fuzz_${name} PRIVATE fuzz)
endforeach()
