/// Recognises the frame in which the `python` command runs its script or module.
#include "agent/runtimes/python_root.h"

#include <string.h>

struct python_root python_root;
static atomic_bool is_wanted;

void python_root_start(bool is_python_command)
{
	// The first script must be seen, and so must its end. Before 3.11, anchors are only guessed.
	const struct wire_settings *settings = &agent.settings;
	is_wanted = is_python_command && python.layout.at.bytecode && runtime_is_wanted(PYTHON_OBJECT) &&
		    !settings->sample_bytes && !settings->threads_start_paused && !agent.is_attached &&
		    *agent.mode == MODE_RECORDING;
	python_root.code = NULL;
}

static bool has_text(const void *code, size_t offset, const char *start)
{
	char text[32];
	struct script_name name = { text, text + sizeof text - 1 };
	python_add_string(&name, FIELD_AT(const void *, code, offset));
	*name.at = '\0';
	return strncmp(text, start, strlen(start)) == 0;
}

/// Frozen modules are also outermost while the interpreter starts.
static bool is_script(const void *code)
{
	const struct python_offsets *at = &python.layout.at;
	return (has_text(code, at->name, "<module>") && !has_text(code, at->file, "<frozen ")) ||
	       has_text(code, at->name, "_run_module_as_main");
}

void python_root_consider(const struct script_walk *walk, const void *frame, const void *code)
{
	if (!is_wanted || walk->thread->tid != agent.own_pid || !python_is_live_code(code) ||
	    !is_script(code))
		return;
	is_wanted = false;
	uintptr_t anchor = walk->frames[walk->count - 1].anchor;
	if (anchor == ANCHOR_UNKNOWN || !anchor)
		return;
	python_root.script = (struct script_root){ python_root.script.number + 1, anchor };
	python_root.frame = frame;
	python_root.code = code;
}

void python_root_note_no_frames(void)
{
	if (python_root.code && thread_current->tid == agent.own_pid)
		python_root.code = NULL;
}
