/// `heaptally access-flags`: prints the compiler flags that `run --access` needs.
#include "base/memory.h"
#include "cli/command.h"
#include "launch/spawn.h"
#include "wire/access.h"

#include <errno.h>
#include <string.h>

/// The loads and stores come from the compilers' instrumentation for ThreadSanitizer, without its runtime.
/// GCC's driver would link that if it saw the option, so it goes straight to the compiler proper.
static const char gcc_flags[] = "-Wp,-fsanitize=thread,-U__SANITIZE_THREAD__ -Wno-tsan "
				"--param=tsan-instrument-func-entry-exit=0";
static const char clang_flags[] =
	"-fsanitize=thread -fno-sanitize-link-runtime -Qunused-arguments "
	"-fno-sanitize-thread-func-entry-exit -mllvm -tsan-instrument-read-before-write";

static struct error *print_flags(struct invocation *call)
{
	const char *compiler = call->operand_count ? basename(call->operands[0]) : "gcc";
	bool is_clang = strstr(compiler, "clang");
	if (!is_clang && !strstr(compiler, "gcc") && !strstr(compiler, "g++"))
		return error_new(
			"'%s' is not a compiler that --access knows; name gcc, g++, clang or clang++",
			compiler);
	SCOPED(memory) char *agent = NULL;
	TRY(spawn_find_agent(&agent));
	SCOPED(memory)
	char *library =
		string_format("%.*s/libheaptally-access.so", (int)(strrchr(agent, '/') - agent), agent);
	if (access(library, R_OK) != 0)
		return error_from_errno(errno, "cannot find %s", library);
	if (strchr(library, ','))
		return error_new("the path %s has a comma, which -Wl cannot hold", library);

#define X(name) " -fno-builtin-" #name
	printf("%s -U_FORTIFY_SOURCE" ACCESS_WRAPPED(X), is_clang ? clang_flags : gcc_flags);
#undef X
#define X(name) ",--wrap=" #name
	printf(" -Wl,--push-state,--no-as-needed,%s,--pop-state" ACCESS_WRAPPED(X) "\n", library);
#undef X
	return NULL;
}

const struct command access_flags_command = {
	.name = "access-flags",
	.summary = "Print the compiler flags that 'run --access' needs",
	.operands = "[COMPILER]",
	.description = "Prints flags for both compiling and linking with GCC (the default) or Clang. Code "
		       "that is built "
		       "with them reports each load and store. It still runs without heaptally, more slowly.",
	.examples = "gcc -O2 -g $(heaptally access-flags) -o app app.c\n"
		    "make CC=\"clang $(heaptally access-flags clang)\"\n"
		    "heaptally run --access -- ./app",
	.max_operands = 1,
	.run = print_flags,
};
