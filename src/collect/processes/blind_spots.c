/// Writes the notes that tell what a recording could not see.
#include "collect/processes/blind_spots.h"

#include "collect/code/code_map.h"

#include <string.h>

enum {
	MAX_NOTES = 200
};

struct wording {
	const char *kind;
	const char *format; ///< Takes the name of a program or library.
};

static const struct wording preload_statuses[PRELOAD_STATUS_COUNT] = {
	[PRELOAD_OK] = { "not_followed", "The heap of %s was not recorded: it ended before the agent "
					 "started, or could not reach the collector." },
	[PRELOAD_STATIC] = { "static", "The heap of %s was not recorded: it is statically linked, so no "
				       "library can be preloaded into it." },
	[PRELOAD_PRIVILEGED] = { "setuid", "The heap of %s was not recorded, nor what it ran: it runs "
					   "setuid, setgid or "
					   "with file capabilities, so the loader ignores preloading." },
	[PRELOAD_INNER_RECORDING] = { "inner_recording",
				      "The heap of %s is not in this profile, nor what it ran: another "
				      "heaptally, inside this one, recorded it." },
	[PRELOAD_32_BIT] = { "32-bit", "The heap of %s was not recorded, nor what it ran: it is a 32-bit "
				       "program, and the agent is 64-bit." },
	[PRELOAD_OTHER_MACHINE] = { "other_machine", "The heap of %s was not recorded, nor what it ran: it "
						     "is built for another processor." },
	[PRELOAD_OTHER_LIBC] = { "musl", "The heap of %s was not recorded, nor what it ran: it uses musl or "
					 "another C library, and the agent needs glibc." },
	[PRELOAD_AGENT_UNREADABLE] = { "agent_unreadable",
				       "The heap of %s was not recorded, nor what it ran: its user or root "
				       "folder has no access to the agent's file." },
	[PRELOAD_SANDBOXED] = { "seccomp", "The heap of %s was not recorded, nor what it ran: its seccomp "
					   "filter would kill it for the agent's system calls." },
	[PRELOAD_TOO_LONG] = { "arguments_too_long",
			       "The heap of %s was not recorded, nor what it ran: its arguments and "
			       "environment left no room for the agent's variables (ARG_MAX)." },
};

static const struct wording blind_spots[BLIND_SPOT_COUNT] = {
	[BLIND_OWN_MALLOC] = { "own_malloc", "%s has its own malloc, which comes before the agent's, so the "
					     "blocks that it hands out were not recorded." },
	[BLIND_NO_TABLES] = { "no_unwind_tables",
			      "Some code in %s has no unwind tables. Stacks through it follow frame "
			      "pointers, and may skip callers or be truncated." },
	[BLIND_NAMESPACE] = { "dlmopen", "%s used dlmopen or an audit library. The heap of that second "
					 "namespace was not recorded." },
	[BLIND_DEEP_BINDING] = { "deep_binding",
				 "In %s, libc's symbol table could not be changed, so libraries opened with "
				 "RTLD_DEEPBIND would not have been recorded." },
	[BLIND_SANITIZER] = { "sanitizer", "%s runs under a sanitizer, whose operator new and own libc "
					   "functions were not recorded." },
	[BLIND_JUMP] = { "jump", "In %s, a signal handler jumped out of the allocator. Some calls of that "
				 "thread may be missing." },
	[BLIND_UNPATCHED] = { "unpatched",
			      "The code of %s could not be read or changed, so calls of an allocator "
			      "within it were not seen." },
	[BLIND_SHORT_STACKS] = { "short_stacks",
				 "Python made so many distinct stacks that later blocks under 4 KiB lack the "
				 "interpreter's C frames, and end at [import] inside installed modules. "
				 "Totals are unaffected; --python-stacks full keeps every frame." },
	[BLIND_PYTHON_JIT] = { "python_jit", "Python's JIT has compiled code in %s. Allocations there may be "
					     "on a wrong line of their function, or in truncated stacks; "
					     "PYTHON_JIT=0 avoids that." },
// clang-format off
#define X(NAME, name, language, has_frames, starts_early, note) [BLIND_##NAME] = { #name, note },
	RUNTIMES(X)
#undef X
		// clang-format on
		[BLIND_R_COLLECTIONS] = { "r_collections",
					  "The garbage collections of %s could not be seen, so the "
					  "figures for its small objects are wrong." },
	[BLIND_JULIA_INNER] = { "julia_inner",
				"In %s, small strings, arrays and boxes that Julia's runtime made "
				"were not recorded: its allocator could not be patched." },
	[BLIND_RUNTIME_OFF] = { "runtime_attached",
				"The functions and small objects of the language in %s are seen only under "
				"`heaptally run`. After an attach, only what it takes from malloc is "
				"recorded." },
	[BLIND_TRACKER] = { "tracker", "A tracker that --track names could not be loaded into %s, so its "
				       "resources were not recorded there." },
	[BLIND_SANDBOX] = { "seccomp", "%s set a seccomp filter that forbids some of the agent's system "
				       "calls. Threads and processes that it started later may be missing." },
	[BLIND_NO_CLOCK] = { "no_clock", "%s entered strict seccomp mode or turned off the cycle counter. "
					 "Its later allocations and frees were not recorded." },
	[BLIND_LATE_MALLOC] = { "late_malloc",
				"%s was opened later, and has a malloc of its own. Calls that go straight to "
				"it, as under RTLD_DEEPBIND, were not recorded." },
	[BLIND_REBOUND] = { "rebound", "%s has redirected the calls of malloc to itself. Those that it did "
				       "not pass on were not recorded." },
	[BLIND_WRITE_ONLY] = { "write_only", "%s has write-only mappings, as the agent does, so the agent's "
					     "own count as resident too." },
	[BLIND_MODULE_LIMIT] = { "module_limit", "%s has over 4,096 libraries on its stacks. Frames in the "
						 "later ones have no names, and may be truncated." },
};

static const struct wording unseen_pages[] = {
	[PAGES_HIDDEN] = { "hidden",
			   "The pages of %s could not be read, so its resident memory is unexplained: it is "
			   "undumpable, or runs as another user. Root can read them." },
	[PAGES_UNCOUNTED] = { "hidden", "The resident memory of %s is missing: /proc is mounted with "
					"hidepid, and it is undumpable or runs as another user." },
	[PAGES_HUGE] = { "hugetlb", "%s has pages from hugetlbfs. The kernel does not count those as "
				    "resident, so the resident peak may lack them." },
};

static void add_note(struct profile *profile, struct wording wording, uint32_t row, const char *path)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	if (profile->notes.count >= MAX_NOTES)
		profile_note(profile, "more", 0, "More was not seen than these %d notes say.", MAX_NOTES);
	else if (wording.kind)
		profile_note(profile, wording.kind, row, wording.format, *name ? name : "a program");
}

void blind_spot_pages(struct profile *profile, uint32_t row, enum unseen_pages reason)
{

	add_note(profile, unseen_pages[reason], row,
		 profile_text(profile, profile->processes.items[row].executable));
}

void blind_spot_program(struct profile *profile, uint32_t row, enum preload_status preload_status,
			const char *path)
{
	add_note(profile, preload_statuses[preload_status], row, path);
}

void blind_spot_reported(struct process_tree *tree, struct image *image,
			 const struct blind_spot_record *record)
{
	struct profile *profile = tree->accounts->profile;
	const struct placement *placement = code_map_placement(&image->code, record->address);
	text_id path = placement ? profile->modules.items[placement->module].path
				 : stored_process(tree, image->process)->executable;
	image->gaps_unknown |= record->kind == BLIND_LEFT_OUT;
	image->has_write_only |= record->kind == BLIND_WRITE_ONLY;
	bool is_chosen = record->kind == BLIND_RUNTIME_OFF && !tree->is_attached;
	if (record->kind < BLIND_SPOT_COUNT && !is_chosen)
		// A note is kept once, and that on short stacks names no process, so it must stand for all.
		add_note(profile, blind_spots[record->kind],
			 record->kind == BLIND_SHORT_STACKS ? 0 : image->process->account.row,
			 profile_text(profile, path));
}
