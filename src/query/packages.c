/// Finds the installed package of Python, R, Julia or node that a frame belongs to.
#include "query/packages.h"

#include "base/memory.h"
#include "base/text.h"
#include "profile/install_paths.h"
#include "query/languages.h"

#include <string.h>

static struct package_name folder_after(const char *path, const struct install_path *install)
{
	const char *name = install ? strstr(path, install->part) + strlen(install->part) : "";
	return (struct package_name){ name, (int)strcspn(name, "/.") };
}

struct package_name package_of(const struct label *label)
{
	if (label->language == LANGUAGE_R && starts_with(label->file, "package:")) {
		const char *name = strchr(label->file, ':') + 1;
		return (struct package_name){ name, (int)strlen(name) };
	}
	const char *path = language_is_script(label->language) ? label->file : label->module;
	return folder_after(path, install_path_find(path, INSTALL_PYTHON_PACKAGE | INSTALL_JULIA_PACKAGE |
								  INSTALL_NODE_PACKAGE));
}

bool package_names_equal(struct package_name a, struct package_name b)
{
	return a.length == b.length && strncmp(a.text, b.text, (size_t)a.length) == 0;
}

/// Also a module of Python's standard library, which lies in a folder such as /usr/lib/python3.11.
static struct package_name library_of(const struct label *label)
{
	struct package_name package = package_of(label);
	const struct install_path *standard = install_path_find(label->file, INSTALL_PYTHON_LIBRARY);
	const char *slash = standard ? strchr(folder_after(label->file, standard).text, '/') : NULL;
	return package.length || !slash ? package
					: (struct package_name){ slash + 1, (int)strcspn(slash + 1, "/.") };
}

/// The user has not called a private function, nor by its name the inner function of a decorator.
static bool is_public_call(const struct label *label)
{
	return language_is_script(label->language) && !strchr(label->name, '<') && *label->name != '_' &&
	       !strstr(label->name, "wrap") && !starts_with(label->name, "inner");
}

char *package_call_of(const struct stacks *stacks, uint32_t site)
{
	uint32_t node = stacks_node_of(stacks, site);
	const struct stack_end own = stacks_end(stacks, node, true);
	if (!language_is_script(stacks_label(stacks, stacks_owner(stacks, site))->language))
		return string_copy("");
	struct package_name library = { "", 0 };
	const struct label *call = NULL;
	bool is_by_worker = false;
	// From the inside out, so the outermost library and its outermost public function remain.
	for (struct stack_end end = stacks_end(stacks, node, false);
	     end.count && (end.node != own.node || end.count != own.count);
	     end = stacks_caller(stacks, end)) {
		const struct label *label = stacks_label(stacks, stacks_innermost(stacks, end));
		struct package_name name = library_of(label);
		is_by_worker |= strcmp(label->name, WORKER_FRAME_NAME) == 0;
		if (!name.length)
			continue;
		call = is_public_call(label) ? label : package_names_equal(name, library) ? call : NULL;
		library = name;
	}
	const char *joint = !call                          ? ""
			    : call->language == LANGUAGE_R ? "::"
			    : strchr(call->name, '.')      ? " "
							   : ".";
	return string_format("%.*s%s%s%s%s", library.length, library.text, joint, call ? call->name : "",
			     library.length && is_by_worker ? ", " : "",
			     is_by_worker ? "in worker threads" : "");
}
