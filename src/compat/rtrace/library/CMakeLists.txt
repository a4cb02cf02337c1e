add_compat_library(sp-rtrace1 context.c formatter.c heap_status.c parser.c)
set_target_properties(sp-rtrace1 PROPERTIES SOVERSION 1)
target_link_libraries(sp-rtrace1 PRIVATE Threads::Threads)
target_compile_options(sp-rtrace1 PRIVATE -fno-sanitize=all)
target_link_options(sp-rtrace1 PRIVATE -fno-sanitize=all)
foreach(part context defs formatter parser)
	add_compat_header(sp_rtrace_${part}.h sp_rtrace_${part}.h)
endforeach()

# For preloading by hand. The trackers are in the agent, so of a module only the name matters.
add_compat_agent(libsp-rtrace-main.so)
foreach(module memory file shmsysv shmposix memtransfer gobject qobject pagemap)
	add_compat_link(sp-rtrace/libsp-rtrace-${module}.so ../libsp-rtrace1.so.1)
endforeach()

configure_file(expand_template.py ${COMPAT_FOLDER}/lib/sp-rtrace/expand_template.py COPYONLY)
install(FILES expand_template.py DESTINATION ${COMPAT_DESTINATION}/lib/sp-rtrace)
