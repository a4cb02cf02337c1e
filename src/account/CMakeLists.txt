add_room(account USES profile)

# Pairs of fields are stored singly and would be loaded as one vector, which stalls the processor.
target_compile_options(account PRIVATE -fno-tree-slp-vectorize)
# Without this a prefetch for writing is one for reading, which leaves the line shared with the core that had it.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
	target_compile_options(account PRIVATE -mprfchw)
endif()
