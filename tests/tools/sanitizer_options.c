/// Linked into each of our programs in a build with sanitizers. Reports go to files, since the collector has
/// no standard error. The environment would not do: tests clear it, and their own programs would inherit it.
#define COMMON "log_path=" REPORT_FOLDER "/report:print_cmdline=1:halt_on_error=1"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the runtimes choose the names.
#define OPTIONS(name, text) \
	const char *name(void); \
	const char *name(void) \
	{ \
		return text; \
	}

OPTIONS(__asan_default_options, COMMON ":handle_abort=1:detect_stack_use_after_return=1")
OPTIONS(__ubsan_default_options, COMMON ":print_stacktrace=1")
OPTIONS(__tsan_default_options, COMMON ":atexit_sleep_ms=0")
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
