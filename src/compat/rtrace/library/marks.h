/// The marks by which libsp-rtrace1 adds to a trace. Their numbers are hexadecimal, with spaces between.
#pragma once

/// Followed by a context's bit and its name.
#define CONTEXT_MARK_PREFIX "sp_context "
/// Followed by the process's id, the bottom and top of its heap, and the ten fields of `struct mallinfo`.
#define HEAP_MARK_PREFIX "sp_heap "
