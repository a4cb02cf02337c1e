/// Decides which frames of Python, R and Julia stacks are shown.
#include "query/languages.h"

#include "base/memory.h"
#include "base/text.h"
#include "profile/install_paths.h"
#include "query/packages.h"

#include <string.h>

#define IMPORT_FRAME_NAME "[import]"

enum {
	MAX_INTERPRETER_FILES = 64 ///< Each costs a pass over all modules.
};

enum role {
	ROLE_NATIVE,
	ROLE_INSTALLED, ///< Native code that came with the system or a package. It works for the script.
	ROLE_INTERPRETER,
	ROLE_SCRIPT,
	ROLE_IMPORT, ///< Script code that loads a module or a package.
	/// R compiles a function within its call, but before it runs. That is not the function's doing.
	ROLE_COMPILER,
	ROLE_MARKER,
};

static bool is_script_role(enum role role)
{
	return role == ROLE_SCRIPT || role == ROLE_IMPORT || role == ROLE_COMPILER;
}

static bool python_wraps(const char *file)
{
	if (install_path_find(file, INSTALL_PYTHON_PACKAGE))
		return false; // That depends on who calls it; see works_for_caller().
	return install_path_find(file, INSTALL_PYTHON_LIBRARY) || starts_with(file, "<frozen ") ||
	       starts_with(file, "<__array_function__ ");
}

static bool r_wraps(const char *file)
{
	static const char *const packages[] = { "package:base",    "package:compiler", "package:methods",
						"package:stats",   "package:tools",    "package:utils",
						"package:parallel" };
	for (size_t i = 0; i < LENGTH(packages); i++)
		if (strcmp(file, packages[i]) == 0)
			return true;
	return false;
}

/// Julia's own files have relative paths. So has what is typed at its prompt, but without the suffix.
static bool julia_wraps(const struct label *label)
{
	const char *file = label->file;
	bool is_constructor = *label->name >= 'A' && *label->name <= 'Z';
	// The closure that Julia makes for a comprehension has no file.
	bool is_generated = strstr(label->name, "<closure>") && strcmp(file, "none") == 0;
	return is_constructor || is_generated || (*file != '/' && strstr(file, ".jl")) ||
	       install_path_find(file, INSTALL_JULIA_SOURCE) ||
	       install_path_find(label->module, INSTALL_JULIA_BINARY);
}

static bool java_wraps(const char *method)
{
	static const char *const packages[] = { "java.", "javax.", "jdk.", "sun.", "com.sun." };
	for (size_t i = 0; i < LENGTH(packages); i++)
		if (starts_with(method, packages[i]))
			return true;
	return false;
}

bool language_wraps(const struct label *label)
{
	if (strcmp(label->name, WORKER_FRAME_NAME) == 0)
		return true;
	switch (label->language) {
	case LANGUAGE_PYTHON:
		return python_wraps(label->file);
	case LANGUAGE_R:
		return r_wraps(label->file);
	case LANGUAGE_JULIA:
		return julia_wraps(label);
	case LANGUAGE_JAVASCRIPT:
		return !*label->file || starts_with(label->file, "node:");
	case LANGUAGE_JAVA:
		return java_wraps(label->name);
	default:
		return false;
	}
}

static bool is_import(const struct label *label)
{
	if (label->language == LANGUAGE_PYTHON)
		return starts_with(label->file, "<frozen importlib._bootstrap");
	if (!language_wraps(label))
		return false;
	if (label->language == LANGUAGE_R)
		return strcmp(label->name, "library") == 0 || strcmp(label->name, "loadNamespace") == 0;
	return strcmp(label->name, "require") == 0;
}

static bool is_interpreter(const char *module, const char *function, unsigned languages)
{
	const char *name = basename(module);
	// An interpreter that is linked into another program is known by its functions' names.
	if (languages & 1U << LANGUAGE_PYTHON &&
	    (starts_with(name, "libpython3") || starts_with(name, "python3") || strcmp(name, "python") == 0 ||
	     starts_with(function, "_PyEval_")))
		return true;
	if (languages & 1U << LANGUAGE_R && (strcmp(name, "libR.so") == 0 || strcmp(name, "R") == 0))
		return true;
	return languages & 1U << LANGUAGE_JULIA &&
	       (starts_with(name, "libjulia") || strcmp(name, "julia") == 0 ||
		(starts_with(name, "libLLVM") && strstr(name, "jl")) || starts_with(function, "jfptr_") ||
		starts_with(function, "jlplt_") || starts_with(function, "tojlinvoke"));
}

/// node, the JVM, or the stubs that they generate. Unlike an interpreter's, their frames stay in the stacks.
static bool is_virtual_machine(const char *module, unsigned languages)
{
	const char *name = basename(module);
	if (!(languages & (1U << LANGUAGE_JAVASCRIPT | 1U << LANGUAGE_JAVA)))
		return false;
	return strcmp(name, "node") == 0 || strcmp(name, "nodejs") == 0 || starts_with(name, "libnode.so") ||
	       strcmp(name, "libjvm.so") == 0 || starts_with(module, "/tmp/perf-");
}

/// The length of PREFIX in PREFIX/lib/... or PREFIX/bin/NAME; otherwise 0.
static size_t prefix_length(const char *path)
{
	const char *lib = strstr(path, "/lib/"), *name = basename(path);
	if (lib)
		return (size_t)(lib - path);
	return name - path >= 5 && starts_with(name - 5, "/bin/") ? (size_t)(name - 5 - path) : 0;
}

/// By module: whether it is installed with the system, with a package, or beside an interpreter, as all of
/// a conda environment is. The caller frees them.
static bool *find_installed(const struct profile *profile, unsigned languages)
{
	const struct module *modules = profile->modules.items;
	bool *installed = NEW_ARRAY(bool, profile->modules.count);
	for (size_t i = 0; i < profile->modules.count; i++)
		installed[i] = install_path_find(profile_text(profile, modules[i].path), INSTALL_BINARY) ||
			       is_virtual_machine(profile_text(profile, modules[i].path), languages);
	for (size_t i = 0, homes = 0; i < profile->modules.count && homes < MAX_INTERPRETER_FILES; i++) {
		const char *home = profile_text(profile, modules[i].path);
		size_t length = is_interpreter(home, "", languages) || is_virtual_machine(home, languages)
					? prefix_length(home)
					: 0;
		homes += length != 0;
		for (size_t j = 0; length && j < profile->modules.count; j++) {
			const char *path = profile_text(profile, modules[j].path);
			installed[j] |=
				strncmp(path, home, length) == 0 && starts_with(path + length, "/lib/");
		}
	}
	return installed;
}

static enum role role_of(const struct stacks *stacks, uint32_t row, unsigned languages, const bool *installed)
{
	const struct profile *profile = stacks->profile;
	struct label_span labels = stacks_frame_labels(stacks, row);
	if (!labels.count)
		return ROLE_NATIVE;
	const struct label *label = stacks_label(stacks, labels.items[0]);
	const char *module =
		profile_text(profile, profile->modules.items[profile->frames.items[row].module].path);
	if (label->flags & LABEL_MARKER)
		return ROLE_MARKER;
	if (is_interpreter(module, label->name, languages))
		return ROLE_INTERPRETER;
	if (strcmp(label->name, "tryCmpfun") == 0 && strcmp(label->file, "package:compiler") == 0)
		return ROLE_COMPILER;
	// Where only a virtual machine's own library is on the stack, its native code says more.
	if (language_is_jit(label->language) && language_wraps(label))
		return ROLE_INSTALLED;
	if (language_is_script(label->language))
		return is_import(label) ? ROLE_IMPORT : ROLE_SCRIPT;
	return installed[profile->frames.items[row].module] ? ROLE_INSTALLED : ROLE_NATIVE;
}

/// What is known of a node's stack.
struct path {
	uint32_t shown; ///< Its innermost node that is shown.
	uint32_t script_root; ///< The same among script frames and markers.
	const struct label *own; ///< Its innermost script frame that names sites, or NULL.
	struct package_name program; ///< The package that is itself the program, if there is one.
	bool has_script;
	bool is_in_import; ///< Under --fold-imports, which hides the rest.
	bool is_importing; ///< An import has begun since `own`.
};

struct folder {
	struct stacks *stacks;
	const struct stack_options *options;
	uint8_t *roles; ///< By frame.
	/// By frame: rows with the same labels, of which none names a site, and of which all may.
	uint32_t (*variants)[2];
	uint32_t interpreter_frame, import_frame;
};

static uint32_t add_marker_frame(struct stacks *stacks, const char *name, uint8_t flags)
{
	uint32_t label = (uint32_t)stacks->labels.count;
	array_add(&stacks->labels, { name, "", "", .function = label, .flags = LABEL_MARKER | flags });
	uint32_t first = (uint32_t)array_add(&stacks->label_ids, label);
	return (uint32_t)array_add(&stacks->frames, { first, 1, !(flags & LABEL_WRAPPER) });
}

static uint32_t variant_frame(struct folder *folder, uint32_t frame, bool names_sites)
{
	uint32_t *variant = &folder->variants[frame][names_sites];
	struct frame_labels labels = folder->stacks->frames.items[frame];
	if (!*variant)
		*variant = (uint32_t)array_add(&folder->stacks->frames, { labels.first, labels.count,
									  names_sites ? labels.count : 0 });
	return *variant;
}

/// Whether the file is a command that an installer wrote, such as bin/black, which only calls into its
/// package.
static bool is_launcher_script(const char *file)
{
	const char *name = basename(file);
	return name - file >= 5 && starts_with(name - 5, "/bin/") && !strchr(name, '.');
}

/// Code that Python compiled from a string, as for a namedtuple or a dataclass, and not from what a user
/// typed.
static bool is_generated(const char *file)
{
	static const char *const typed[] = { "<stdin", "<console", "<python-input", "<ipython-input",
					     "<cell" };
	for (size_t i = 0; i < LENGTH(typed); i++)
		if (starts_with(file, typed[i]))
			return false;
	return *file == '<';
}

/// Whether a script frame that is no wrapper by itself allocates for the user's code further out in its
/// stack. A package that no such code has called is the user's program.
static bool works_for_caller(const struct folder *folder, struct path *path, const struct label *label)
{
	struct package_name package = package_of(label);
	if (!package.length)
		return path->own && is_generated(label->file) && strcmp(label->file, path->own->file) != 0;
	if (!path->own || is_launcher_script(path->own->file))
		path->program = package;
	return !folder->options->shows_packages && !package_names_equal(package, path->program);
}

static uint32_t shown_script_frame(struct folder *folder, struct path *path, uint32_t frame)
{
	const struct stack_options *options = folder->options;
	const struct profile *profile = folder->stacks->profile;
	bool is_native = profile->frames.items[frame].kind == FRAME_NATIVE;
	unsigned language = profile->places.items[profile->frames.items[frame].place].language;
	if (folder->roles[frame] == ROLE_IMPORT && options->fold_imports)
		return folder->import_frame;
	if (options->frames == FRAMES_NATIVE)
		return is_native ? frame : 0;
	// R's top level has a frame only in a script. Elsewhere the call that it makes stands for it.
	if (language == LANGUAGE_R && !path->has_script) {
		path->own = stacks_label(folder->stacks, stacks_frame_labels(folder->stacks, frame).items[0]);
		path->is_importing = folder->roles[frame] == ROLE_IMPORT && !options->shows_packages;
		return variant_frame(folder, frame, true);
	}
	const struct frame_labels *labels = &folder->stacks->frames.items[frame];
	path->is_importing |= folder->roles[frame] == ROLE_IMPORT && !options->shows_packages;
	if (labels->own_count) {
		const struct label *label =
			stacks_label(folder->stacks,
				     stacks_frame_labels(folder->stacks, frame).items[labels->own_count - 1]);
		if (works_for_caller(folder, path, label))
			return variant_frame(folder, frame, false);
		path->own = label;
		path->is_importing = false;
	}
	// The recording has ended the stack here already.
	if (folder->roles[frame] == ROLE_IMPORT &&
	    strcmp(profile_text(profile, profile->places.items[profile->frames.items[frame].place].function),
		   IMPORT_FRAME_NAME) == 0)
		return folder->import_frame;
	// Python's tracebacks leave its import machinery out too.
	return folder->roles[frame] == ROLE_IMPORT && language == LANGUAGE_PYTHON &&
			       options->frames != FRAMES_ALL
		       ? 0
		       : frame;
}

/// The row of `stacks.frames` to show for `frame` at the end of `path`, or 0.
static uint32_t shown_frame(struct folder *folder, struct path *path, uint32_t frame)
{
	enum frame_choice choice = folder->options->frames;
	enum role role = folder->roles[frame];
	if (path->is_in_import)
		return 0;
	if (role == ROLE_MARKER)
		return frame;
	if (is_script_role(role))
		return shown_script_frame(folder, path, frame);
	if (choice == FRAMES_NATIVE)
		return frame;
	if (choice == FRAMES_SCRIPT && path->has_script)
		return 0;
	if (role == ROLE_INTERPRETER && choice != FRAMES_ALL) {
		bool is_marked = folder->stacks->script_nodes[path->shown].frame == folder->interpreter_frame;
		return path->has_script || is_marked || !path->shown ? 0 : folder->interpreter_frame;
	}
	return role != ROLE_NATIVE && path->has_script ? variant_frame(folder, frame, false) : frame;
}

static struct node fold_node(struct folder *folder, struct path *path, uint32_t row, uint32_t frame)
{
	const struct node *nodes = folder->stacks->script_nodes;
	enum role role = folder->roles[frame];
	bool is_script = is_script_role(role);
	struct node node = { path->shown, shown_frame(folder, path, frame) };
	// The marker stands for the interpreter only while it runs no script.
	if (is_script && node.frame && folder->options->frames == FRAMES_SCRIPT)
		node.parent = path->script_root;
	else if (is_script && node.frame && nodes[node.parent].frame == folder->interpreter_frame)
		node.parent = nodes[node.parent].parent;
	if (role == ROLE_COMPILER && node.frame && path->has_script && folder->options->frames != FRAMES_ALL)
		node.parent = nodes[node.parent].parent;

	path->has_script |= is_script;
	path->is_in_import |= node.frame == folder->import_frame;
	if (node.frame)
		path->shown = row;
	if (node.frame && (is_script || role == ROLE_MARKER))
		path->script_root = row;
	return node;
}

void languages_fold(struct stacks *stacks, const struct stack_options *options)
{
	const struct profile *profile = stacks->profile;
	unsigned languages = 0;
	ROWS_EACH(place, &profile->places)
		languages |= language_is_script(place->language) ? 1U << place->language : 0;
	if (!languages)
		return;

	stacks->shows_runtime_frames =
		options->frames == FRAMES_ALL || options->frames == FRAMES_NATIVE || options->shows_packages;
	SCOPED(memory) uint8_t *roles = NEW_ARRAY(uint8_t, profile->frames.count);
	SCOPED(memory) uint32_t *variants = NEW_ARRAY(uint32_t, 2 * profile->frames.count);
	SCOPED(memory) bool *installed = find_installed(profile, languages);
	for (uint32_t frame = 1; frame < profile->frames.count; frame++)
		roles[frame] = role_of(stacks, frame, languages, installed);
	struct folder folder = { stacks, options, roles, (uint32_t(*)[2])variants };
	folder.interpreter_frame = add_marker_frame(stacks, "[interpreter]", 0);
	folder.import_frame = add_marker_frame(stacks, IMPORT_FRAME_NAME, LABEL_WRAPPER);

	SCOPED(memory) struct path *paths = NEW_ARRAY(struct path, stacks->node_count);
	stacks->is_in_import = NEW_ARRAY(bool, stacks->node_count);
	stacks->script_nodes = NEW_ARRAY(struct node, stacks->node_count);
	for (uint32_t row = 1; row < stacks->node_count; row++) {
		paths[row] = paths[stacks->nodes[row].parent];
		stacks->script_nodes[row] = fold_node(&folder, &paths[row], row, stacks->nodes[row].frame);
		stacks->is_in_import[row] = paths[row].is_importing;
	}
	stacks->nodes = stacks->script_nodes;
}
