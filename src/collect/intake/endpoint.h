/// Where agents meet a collector: its sockets, and the shared memory that it hands out there.
/// It is made before the program starts, so nobody can come too early.
#pragma once

#include "base/error.h"
#include "wire/handshake.h"

struct endpoint {
	int memory_fd;
	uint32_t ring_count;
	int listeners[2]; ///< Abstract, and in the file system. The second may be -1.
	struct address address;
	char address_text[ADDRESS_MAX_BYTES]; ///< The value of ADDRESS_VARIABLE.
};

MUST_USE struct error *endpoint_open(struct endpoint **out);
/// Removes the socket's file and folder. Whoever ends the recording calls it.
void endpoint_remove(const struct endpoint *endpoint);
/// Closes this process's descriptors.
void endpoint_close(struct endpoint *endpoint);
/// Closes all but that of the shared memory.
void endpoint_close_sockets(struct endpoint *endpoint);
/// After a recording whose processes run on, and so keep the shared memory mapped: frees its pages.
void endpoint_empty_rings(const struct endpoint *endpoint);
void endpoint_free(struct endpoint *endpoint);
DEFINE_DROP(endpoint)
