/// Recognises the frame in which the `python` command runs its script or module.
#include "agent/runtimes/python_root.h"

#include <string.h>

struct python_root python_root;
static bool is_wanted;

void python_root_start(bool is_python_command)
{
	// Before 3.11, anchors are guessed from the native stack.
	is_wanted = is_python_command && python.layout.at.bytecode;
	python_root.code = NULL;
}

static bool is_run_once(const void *code)
{
	char text[32];
	struct script_name name = { text, text + sizeof text - 1 };
	python_add_string(&name, FIELD_AT(const void *, code, python.layout.at.name));
	*name.at = '\0';
	return strcmp(text, "<module>") == 0 || strcmp(text, "_run_module_as_main") == 0;
}

void python_root_consider(const struct script_walk *walk, const void *frame, const void *code)
{
	uintptr_t anchor = walk->frames[walk->count - 1].anchor;
	if (!is_wanted || walk->thread->tid != agent.own_pid || anchor == ANCHOR_UNKNOWN || !anchor ||
	    (frame == python_root.frame && code == python_root.code) || !python_is_live_code(code) ||
	    !is_run_once(code))
		return;
	python_root.script = (struct script_root){ python_root.script.number + 1, anchor };
	python_root.frame = frame;
	python_root.code = code;
}

void python_root_forget(const void *code)
{
	if (code == python_root.code)
		python_root.code = NULL;
}
