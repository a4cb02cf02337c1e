/// Lists the options that Valgrind takes with any tool.
#include "compat/massif/core_options.h"

#include "base/memory.h"
#include "base/scope.h"

#include <string.h>

static const char names[] =
	" -v -s -d --allow-mismatched-debuginfo --aspace-minaddr --avg-transtab-entry-size "
	"--child-silent-after-fork --debuginfo-server --default-suppressions --demangle --dsymutil "
	"--enable-debuginfod --error-exitcode --error-limit --error-markers --exit-on-first-error "
	"--extra-debuginfo-path --fair-sched --fullpath-after --gen-suppressions --input-fd "
	"--keep-debuginfo --kernel-variant --log-fd --log-socket --main-stacksize --max-stackframe "
	"--max-threads --merge-recursive-frames --num-callers --num-transtab-sectors --read-inline-info "
	"--read-var-info --redzone-size --require-text-symbol --resync-filter --run-cxx-freeres "
	"--run-libc-freeres --scheduling-quantum --show-below-main --show-emwarns --show-error-list "
	"--sigill-diagnostics --sim-hints --smc-check --soname-synonyms --stats --suppressions "
	"--time-stamp --trace-children-skip-by-arg --track-fds --unw-stack-scan-frames "
	"--unw-stack-scan-thresh --valgrind-stacksize --verbose --vgdb --vgdb-error --vgdb-poll "
	"--vgdb-prefix --vgdb-shadow-registers --vgdb-stop-at --xml --xml-fd --xml-file --xml-socket "
	"--xml-user-comment --xtree-memory --xtree-memory-file ";

bool is_valgrind_core_option(const char *name)
{
	SCOPED(memory) char *spaced = string_format(" %s ", name);
	return strstr(names, spaced);
}
