/// Recognises allocator wrappers, such as xmalloc and std::vector, whose allocations are charged to their
/// callers. In a pattern, `*` stands for any text.
#include "query/labels.h"

#include "base/macros.h"
#include "base/text.h"
#include "base/wildcard.h"

#include <string.h>

// clang-format off
static const char *const functions[] = {
	// C++, and the containers of common libraries.
	"operator new*", "std::*", "__gnu_cxx::*", "__cxa_allocate_*", "__cxxabiv1::*", "boost::container::*",
	"boost::unordered::*", "absl::*container_internal::*", "llvm::allocate_buffer", "llvm::safe_*alloc",
	"llvm::SmallVector*", "llvm::DenseMap*", "llvm::SmallDenseMap*", "llvm::SmallPtrSet*", "llvm::StringMap*",
	"llvm::BumpPtrAllocatorImpl*", "llvm::MallocAllocator::*", "llvm::FoldingSetBase::*", "*::operator new*",
	"QObject::QObject", "QArrayData::*", "Eigen::internal::*aligned_*",
	// Rust.
	"alloc::*", "core::*", "hashbrown::*", "<alloc::*", "<core::*", "<std::*", "<hashbrown::*", "<T as *",
	"<I as *", "<&*as core::*", "<* as alloc::*", "__rust_*", "__rdl_*", "__rg_*", "__rustc*",
	"*::_::__rust_*", "*::_::__rg_*",
	"<* as core::alloc::*", "<* as std::alloc::*",
	// The allocator's names, with or without a prefix: xmalloc, g_malloc0, sqlite3Malloc, CRYPTO_zalloc.
	"malloc", "calloc", "realloc", "?malloc*", "?calloc*", "?realloc*", "xnmalloc", "xnrealloc", "x2*realloc",
	"xzalloc", "xi*alloc", "xpalloc", "xmemdup*", "xstr*dup*", "x*asprintf", "*_xmalloc*", "*_xcalloc*",
	"*_xrealloc*", "safe_*alloc", "checked_*alloc", "*_strdup", "*_strndup", "g_*alloc*", "g_memdup*",
	"g_strdup*", "CRYPTO_*alloc", "av_*alloc*", "_obstack_*", "sqlite3*Malloc*", "sqlite3*Realloc*",
	"sqlite3_*alloc*", "sqlite3DbStr*Dup", "dbMallocRawFinish", "dbReallocFinish", "ztry*alloc*",
		// The pools of PostgreSQL, nginx, Apache and GCC.
	"palloc*", "repalloc*", "pstrdup", "MemoryContextAlloc*", "AllocSet*", "GenerationAlloc*", "BumpAlloc*",
	"SlabAlloc*", "ngx_alloc", "ngx_calloc", "ngx_memalign", "ngx_p*alloc*", "apr_p*alloc", "ggc_*alloc*",
	// The C library, for when it is linked in or inlined.
	"strdup", "strndup", "__strdup", "__strndup", "wcsdup", "asprintf", "vasprintf", "getline", "getdelim",
	"reallocarray", "_IO_*", "__GI_*", "__libc_*", "_start",
	"mmap", "mmap64", "mremap", "brk", "sbrk", "__brk*", "sysmalloc*", "_int_*alloc", "_int_memalign", "_mid_memalign",
	"tcache_init*", "__default_morecore", "__glibc_morecore", "alloc_new_heap", "new_heap", "arena_get*", "mremap_chunk",
	// jemalloc, where it is linked in and has recorded a stack itself.
	"je_*alloc*", "je_prof_*", "_rjem_*", "imalloc*", "prof_backtrace*", "prof_alloc_prep", "prof_tctx_create",
	// The functions of <heaptally.h>, which are inlined into their callers.
	"heaptally_pool_*",
	// Go's runtime: what follows a dot is dropped.
	"runtime",
	// Interpreters.
	"PyMem_*", "_PyMem_*", "PyObject_*alloc", "_PyObject_*alloc", "pymalloc_*", "_PyObject_GC_*",
	"_PyObject_New*", "PyType_GenericAlloc", "_PyType_AllocNoTrack", "gc_alloc", "PyDataMem_*",
	"Perl_safesys*", "Perl_savepv*", "luaM_*", "l_alloc", "Rf_alloc*", "R_alloc", "R_chk_*alloc", "GetNewPage",
	"ruby_x*alloc*", "objspace_x*alloc*", "jl_gc_*alloc*", "ijl_gc_*alloc*", "_gfortran_*",
};

/// A system library works for whoever called it, whether or not its functions have names.
static const char *const modules[] = {
	"libc.so*", "libc-2.*", "libpthread*", "libdl.so*", "libdl-2.*", "ld-linux*", "ld-2.*", "libstdc++.so*",
	"libc++.so*", "libc++abi.so*", "libgcc_s.so*", "libgfortran.so*", "libstd-*.so", "libjemalloc.so*",
	"libtcmalloc*", "libmimalloc*", KERNEL_MODULE_PATH,
};
// clang-format on

static bool matches_any(const char *const *patterns, size_t count, const char *text)
{
	for (size_t i = 0; i < count; i++)
		if (wildcard_matches(patterns[i], text))
			return true;
	return false;
}

/// Drops template arguments, which name other code, and suffixes such as `.part.0`. Cuts at `capacity`.
static void bare_name(const char *name, char *bare, size_t capacity)
{
	size_t length = 0, depth = 0;
	for (const char *at = name; *at && length + 1 < capacity; at++) {
		if (*at == '<' && at > name)
			depth++;
		else if (*at == '>' && depth)
			depth--;
		else if (*at == '.' && !depth)
			break;
		else if (!depth)
			bare[length++] = *at;
	}
	bare[length] = '\0';
}

bool wrapper_function(const char *name, const struct text_list *more)
{
	char bare[256];
	bare_name(name, bare, sizeof bare);
	return matches_any(functions, LENGTH(functions), bare) ||
	       matches_any(more->items, more->count, name) || matches_any(more->items, more->count, bare);
}

bool wrapper_module(const char *path)
{
	return matches_any(modules, LENGTH(modules), basename(path));
}

/// A function's name starts with its package, as in `encoding/json.Marshal`. The library has that under
/// src/, and other packages have a host's name or lie elsewhere.
bool wrapper_go_library(const char *name, const char *file)
{
	if (!wildcard_matches("*.go", file) || starts_with(name, "main."))
		return false;
	// The runtime defines some functions for other packages, such as internal/bytealg.MakeNoZero.
	if (wildcard_matches("*go*/src/runtime/*", file) && !strstr(name, "runtime.") &&
	    !strstr(name, "runtime/"))
		return true;
	size_t length = strcspn(name, ".");
	const char *end = basename(file);
	if ((size_t)(end - file) < length + strlen("/src//"))
		return false;
	const char *package = end - 1 - length;
	return starts_with(package - strlen("/src/"), "/src/") && strncmp(package, name, length) == 0 &&
	       wildcard_matches("*go*/src/*", file);
}
