// Compiled against one version's headers. Exits with 0 if our tables agree with them.
#define Py_BUILD_CORE 1
#include "graph/python/layouts.h"
#include "wire/python_layouts.h"

#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>
#include <structmember.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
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

static void check_fields(void)
{
#define FIELD(ours, type, field) SAME(sizeof(PyObject) + (ours), offsetof(type, field))
	FIELD(PY_STRING_STATE, PyASCIIObject, state);
	FIELD(PY_TYPE_NAME, PyTypeObject, tp_name);
	FIELD(PY_TYPE_BASIC_SIZE, PyTypeObject, tp_basicsize);
	FIELD(PY_TYPE_ITEM_SIZE, PyTypeObject, tp_itemsize);
	FIELD(PY_TYPE_AS_BUFFER, PyTypeObject, tp_as_buffer);
	FIELD(PY_TYPE_FLAGS, PyTypeObject, tp_flags);
	FIELD(PY_TYPE_WEAK_LIST_OFFSET, PyTypeObject, tp_weaklistoffset);
	FIELD(PY_TYPE_MEMBERS, PyTypeObject, tp_members);
	FIELD(PY_TYPE_BASE, PyTypeObject, tp_base);
	FIELD(PY_TYPE_DICT, PyTypeObject, tp_dict);
	FIELD(PY_TYPE_DICT_OFFSET, PyTypeObject, tp_dictoffset);
	FIELD(PY_DICT_KEYS, PyDictObject, ma_keys);
	FIELD(PY_DICT_VALUES, PyDictObject, ma_values);
	FIELD(PY_LIST_ITEMS, PyListObject, ob_item);
	FIELD(PY_SET_MASK, PySetObject, mask);
	FIELD(PY_SET_TABLE, PySetObject, table);
	FIELD(PY_BYTEARRAY_BYTES, PyByteArrayObject, ob_bytes);
	FIELD(PY_WEAKREF_OBJECT, PyWeakReference, wr_object);
	FIELD(PY_WEAKREF_CALLBACK, PyWeakReference, wr_callback);
	SAME(offsetof(PyHeapTypeObject, as_buffer) + PY_BUFFER_TO_SHARED_KEYS,
	     offsetof(PyHeapTypeObject, ht_cached_keys));
	SAME(PY_MEMBER_BYTES, sizeof(PyMemberDef));
	SAME(PY_MEMBER_OBJECT_OR_ERROR, T_OBJECT_EX);
	SAME(PY_FLAG_HAS_GC, Py_TPFLAGS_HAVE_GC);
#if PY_MINOR_VERSION >= 11
	SAME(PY_KEYS_LOG_INDEX_BYTES, offsetof(PyDictKeysObject, dk_log2_index_bytes));
	SAME(PY_KEYS_KIND, offsetof(PyDictKeysObject, dk_kind));
	SAME(PY_KEYS_COUNT, offsetof(PyDictKeysObject, dk_nentries));
	SAME(PY_KEYS_INDICES, offsetof(PyDictKeysObject, dk_indices));
	SAME(PY_FLAG_MANAGED_DICT, Py_TPFLAGS_MANAGED_DICT);
#else
	FIELD(PY_OLD_FRAME_VALUES, PyFrameObject, f_valuestack);
#endif
#if PY_MINOR_VERSION >= 13
	SAME(PY_VALUES_ITEMS, offsetof(PyDictValues, values));
	SAME(PY_VALUES_ARE_INLINE, offsetof(PyDictValues, embedded));
	SAME(PY_VALUES_ARE_VALID, offsetof(PyDictValues, valid));
	SAME(PY_FLAG_INLINE_VALUES, Py_TPFLAGS_INLINE_VALUES);
#endif
#ifdef Py_GIL_DISABLED
	SAME(PY_LOCAL_COUNT, offsetof(PyObject, ob_ref_local));
	SAME(PY_SHARED_COUNT, offsetof(PyObject, ob_ref_shared));
#endif
}

static void check_threads(struct python_thread_offsets at)
{
#if PY_MINOR_VERSION >= 13
	PUBLISHED(at.first_interpreter, runtime_state.interpreters_head);
	PUBLISHED(at.first_thread, interpreter_state.threads_head);
	PUBLISHED(at.next_thread, thread_state.next);
	PUBLISHED(at.frame_stack, thread_state.datastack_chunk);
	PUBLISHED(at.locals, interpreter_frame.localsplus);
	PUBLISHED(at.local_names, code_object.localsplusnames);
#else
	SAME(at.first_interpreter, offsetof(_PyRuntimeState, interpreters.head));
	SAME(at.next_thread, offsetof(PyThreadState, next));
#if PY_MINOR_VERSION >= 11
	SAME(at.first_thread, offsetof(PyInterpreterState, threads.head));
	SAME(at.frame_stack, offsetof(PyThreadState, datastack_chunk));
	SAME(at.locals, offsetof(_PyInterpreterFrame, localsplus));
	SAME(at.local_names, offsetof(PyCodeObject, co_localsplusnames));
#else
	SAME(at.first_thread, offsetof(PyInterpreterState, tstate_head));
	SAME(at.locals, offsetof(PyFrameObject, f_localsplus));
	SAME(at.local_names, offsetof(PyCodeObject, co_varnames));
#endif
#endif
}

int main(void)
{
	for (size_t i = 0; i < sizeof python_layouts / sizeof *python_layouts; i++) {
		if (python_layouts[i].minor == PY_MINOR_VERSION) {
			check_frames(&python_layouts[i]);
			check_objects(&python_layouts[i]);
			check_fields();
			check_threads(python_thread_offsets[i]);
			return failures;
		}
	}
	return 1;
}
