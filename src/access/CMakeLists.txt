# What programs that are rebuilt for --access link to. It has no soname, so they remember its whole path.
add_library(access SHARED callbacks.c wrappers.c)
set_target_properties(access PROPERTIES OUTPUT_NAME heaptally-access NO_SONAME ON)
target_compile_options(access PRIVATE -O2 -fvisibility=hidden -fno-builtin -fno-sanitize=all -U_FORTIFY_SOURCE
	$<$<C_COMPILER_ID:Clang>:-Wno-atomic-alignment>) # libatomic does those of 16 bytes.
target_link_options(access PRIVATE -fno-sanitize=all LINKER:-z,nodelete)
target_link_libraries(access PRIVATE atomic)
install(TARGETS access DESTINATION lib/heaptally)
