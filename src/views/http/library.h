/// libmicrohttpd, loaded on first use. It brings TLS, which takes longer to load than a short program to run.
#pragma once

#include "base/error.h"

#include <microhttpd.h>

#if MHD_VERSION < 0x00097002
typedef int http_result;
#else
typedef enum MHD_Result http_result;
#endif

#define HTTP_FUNCTIONS(X) \
	X(start_daemon) \
	X(stop_daemon) \
	X(lookup_connection_value) \
	X(get_connection_values) \
	X(get_connection_info) \
	X(create_response_from_buffer) \
	X(add_response_header) \
	X(queue_response) \
	X(destroy_response)

struct http_library {
#define MEMBER(name) __typeof__(&MHD_##name) name; // NOLINT(bugprone-macro-parentheses)
	HTTP_FUNCTIONS(MEMBER)
#undef MEMBER
};

/// It stays loaded.
MUST_USE struct error *http_library_load(struct http_library *library);
