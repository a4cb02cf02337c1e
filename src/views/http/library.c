/// Loads libmicrohttpd on first use.
#include "views/http/library.h"

#include <dlfcn.h>

#define LIBRARY "libmicrohttpd.so.12"

struct error *http_library_load(struct http_library *library)
{
	void *handle = dlopen(LIBRARY, RTLD_LAZY);
	if (!handle)
		return error_new("serving the page needs libmicrohttpd (%s); --html OUT works without",
				 dlerror());
#define FIND(name) \
	library->name = dlsym(handle, "MHD_" #name); \
	if (!library->name) \
		return error_new(LIBRARY " is too old: it lacks MHD_" #name);
	HTTP_FUNCTIONS(FIND)
	return NULL;
}
