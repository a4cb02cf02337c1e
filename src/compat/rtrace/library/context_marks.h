/// How libsp-rtrace1 tells a trace the bit of each context: it sets a mark called this, the bit in
/// hexadecimal, a space and the context's name.
#pragma once

#define CONTEXT_MARK_PREFIX "sp_context "
