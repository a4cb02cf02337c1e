// Compiled against one version's headers. Exits with 0 if the agent's table agrees with them.
#define Py_BUILD_CORE 1
#include "agent/runtimes/python_layouts.h"

#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 13
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif

static int failures;

#define SAME(ours, theirs) \
	((size_t)(ours) == (size_t)(theirs) ? 0 \
					    : (failures++, fprintf(stderr, "%s is %zu, not %zu\n", #ours, \
								   (size_t)(ours), (size_t)(theirs))))

static void check_frames(const struct python_layout *layout)
{
	const struct python_offsets at = layout->at;
	SAME(layout->is_published, PY_MINOR_VERSION >= 13);
#if PY_MINOR_VERSION >= 13
#define PUBLISHED(ours, theirs) SAME(ours, offsetof(_PyRuntimeState, debug_offsets.theirs))
	PUBLISHED(PYTHON_PUBLISHED_FREE_THREADED, free_threaded);
	PUBLISHED(at.top_frame, thread_state.current_frame);
	PUBLISHED(at.previous, interpreter_frame.previous);
	PUBLISHED(at.code, interpreter_frame.executable);
	PUBLISHED(at.position, interpreter_frame.instr_ptr);
	PUBLISHED(at.owner, interpreter_frame.owner);
	PUBLISHED(at.file, code_object.filename);
	PUBLISHED(at.name, code_object.name);
	PUBLISHED(at.first_line, code_object.firstlineno);
	PUBLISHED(at.line_table, code_object.linetable);
	PUBLISHED(at.bytecode, code_object.co_code_adaptive);
	SAME(offsetof(PyCodeObject, co_linetable) + PYTHON_LINE_TABLE_TO_EXECUTORS,
	     offsetof(PyCodeObject, co_executors));
	PUBLISHED(at.type, pyobject.ob_type);
	PUBLISHED(at.ascii_text, unicode_object.asciiobject_size);
#if PY_MINOR_VERSION >= 14
	PUBLISHED(at.bytecode_copy, interpreter_frame.tlbc_index);
	PUBLISHED(at.bytecode_copies, code_object.co_tlbc);
	SAME(PYTHON_OWNED_BY_LOOP, FRAME_OWNED_BY_INTERPRETER);
#else
	SAME(PYTHON_OWNED_BY_LOOP, FRAME_OWNED_BY_CSTACK);
#endif
#else
	SAME(at.file, offsetof(PyCodeObject, co_filename));
	SAME(at.name, offsetof(PyCodeObject, co_name));
	SAME(at.first_line, offsetof(PyCodeObject, co_firstlineno));
	SAME(at.type, offsetof(PyObject, ob_type));
	SAME(at.ascii_text, sizeof(PyASCIIObject));
#if PY_MINOR_VERSION == 9
	SAME(at.line_table, offsetof(PyCodeObject, co_lnotab));
#else
	SAME(at.line_table, offsetof(PyCodeObject, co_linetable));
#endif
#if PY_MINOR_VERSION <= 10
	SAME(at.top_frame, offsetof(PyThreadState, frame));
	SAME(at.previous, offsetof(PyFrameObject, f_back));
	SAME(at.code, offsetof(PyFrameObject, f_code));
	SAME(at.position, offsetof(PyFrameObject, f_lasti));
#else
	SAME(at.top_frame, offsetof(PyThreadState, cframe));
	SAME(layout->cframe_frame, offsetof(_PyCFrame, current_frame));
	SAME(layout->cframe_previous, offsetof(_PyCFrame, previous));
	SAME(at.previous, offsetof(_PyInterpreterFrame, previous));
	SAME(at.code, offsetof(_PyInterpreterFrame, f_code));
	SAME(at.position, offsetof(_PyInterpreterFrame, prev_instr));
	SAME(at.bytecode, offsetof(PyCodeObject, co_code_adaptive));
#endif
#if PY_MINOR_VERSION == 12
	SAME(at.owner, offsetof(_PyInterpreterFrame, owner));
	SAME(PYTHON_OWNED_BY_LOOP, FRAME_OWNED_BY_CSTACK);
#endif
#endif
}

static void check_objects(const struct python_layout *layout)
{
	size_t type = offsetof(PyObject, ob_type);
	SAME(type + PYTHON_TYPE_TO_LENGTH, offsetof(PyVarObject, ob_size));
	SAME(type + PYTHON_TYPE_TO_LENGTH, offsetof(PyASCIIObject, length));
	SAME(type + PYTHON_TYPE_TO_TYPE_NAME, offsetof(PyTypeObject, tp_name));
	SAME(type + PYTHON_TYPE_TO_BYTES, offsetof(PyBytesObject, ob_sval));
	SAME(type + PYTHON_TYPE_TO_STRING_STATE, offsetof(PyASCIIObject, state));
	SAME(type + PYTHON_TYPE_TO_DEALLOC, offsetof(PyTypeObject, tp_dealloc));
	SAME(sizeof(PyASCIIObject) + layout->wide_text_gap, sizeof(PyCompactUnicodeObject));
}

int main(void)
{
	for (size_t i = 0; i < sizeof python_layouts / sizeof *python_layouts; i++) {
		if (python_layouts[i].minor == PY_MINOR_VERSION) {
			check_frames(&python_layouts[i]);
			check_objects(&python_layouts[i]);
			return failures;
		}
	}
	return 1;
}
