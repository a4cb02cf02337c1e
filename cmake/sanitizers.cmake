# Builds for finding faults: `./dev test --sanitize` and `./dev fuzz`.
set(HEAPTALLY_SANITIZE "" CACHE STRING "address (with undefined), thread, or fuzzer (address with libFuzzer)")

if(NOT HEAPTALLY_SANITIZE)
	return()
elseif(HEAPTALLY_SANITIZE STREQUAL "address")
	set(flag -fsanitize=address,undefined)
	# Linked statically, the runtime does not mind what is preloaded, and UBSan writes its reports where ASan does.
	set(runtimes -static-libasan -static-libubsan)
elseif(HEAPTALLY_SANITIZE STREQUAL "thread")
	set(flag -fsanitize=thread)
	set(runtimes -static-libtsan)
elseif(HEAPTALLY_SANITIZE STREQUAL "fuzzer")
	# Clang's check of pointer arithmetic objects to NULL + 0, which is the end of every empty array.
	add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=pointer-overflow
		-fno-sanitize-recover=all -fno-omit-frame-pointer)
	add_link_options(-fsanitize=address,undefined)
	return()
else()
	message(FATAL_ERROR "HEAPTALLY_SANITIZE is address, thread or fuzzer, not '${HEAPTALLY_SANITIZE}'")
endif()

add_library(sanitizer_options OBJECT tests/tools/sanitizer_options.c)
target_compile_definitions(sanitizer_options PRIVATE REPORT_FOLDER="${PROJECT_BINARY_DIR}/reports")

# Our shared libraries are all loaded into other people's programs, and stay as they are.
set(is_ours "$<NOT:$<IN_LIST:$<TARGET_PROPERTY:TYPE>,SHARED_LIBRARY$<SEMICOLON>MODULE_LIBRARY>>")
set(is_program "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>")
add_compile_options("$<${is_ours}:${flag}>" "$<${is_ours}:-O1>" "$<${is_ours}:-fno-omit-frame-pointer>")
add_link_options("$<${is_program}:${flag};${runtimes}>")
link_libraries("$<${is_program}:sanitizer_options>")
