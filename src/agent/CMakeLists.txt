# The agent runs inside other programs: it links libc alone, and exports only its hooks.
file(GLOB_RECURSE agent_sources CONFIGURE_DEPENDS *.c ../unwind/*.c ../wire/*.c)
set(HEAPTALLY_AGENT_SOURCES ${agent_sources} CACHE INTERNAL "")

function(add_agent name)
	add_library(${name} MODULE ${HEAPTALLY_AGENT_SOURCES} ${ARGN})
	target_compile_definitions(${name} PRIVATE HEAPTALLY_AGENT HEAPTALLY_COMMAND_FROM_AGENT="../../bin/heaptally")
	target_compile_options(${name} PRIVATE
		-O2 -fvisibility=hidden -fno-plt -fasynchronous-unwind-tables -fno-stack-protector -U_FORTIFY_SOURCE
		-fno-sanitize=all -fno-strict-aliasing
		# Hooks are defined with libc's names, and must accept the NULLs that its headers rule out.
		-fno-builtin-malloc -fno-builtin-calloc -fno-builtin-free -fno-delete-null-pointer-checks)
	# A patch moves a call as a push and a jump, which a shadow stack forbids. glibc turns shadow stacks off
	# in a process that starts with a library which is not marked as fit for them.
	if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
		target_compile_options(${name} PRIVATE -fcf-protection=none)
	endif()
	# Every thread pays for the thread-local variables, so they are laid out without padding.
	target_compile_options(${name} PRIVATE -fdata-sections)
	target_link_options(${name} PRIVATE LINKER:--sort-section=alignment)
	target_link_options(${name} PRIVATE -fno-sanitize=all
		LINKER:-z,now LINKER:-z,nodelete LINKER:-z,defs LINKER:-Bsymbolic LINKER:--build-id
		LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
endfunction()

add_agent(agent)
set_target_properties(agent PROPERTIES OUTPUT_NAME heaptally)
install(TARGETS agent DESTINATION lib/heaptally)
