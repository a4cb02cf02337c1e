/// Where agents meet a collector: its sockets, and the shared memory that it hands out there.
/// It is made before the program starts, so nobody can come too early.
#pragma once

#include "base/error.h"
#include "wire/handshake.h"

struct venue {
	int memory_fd;
	uint32_t ring_count;
	int listeners[2]; ///< Abstract, and in the file system. The second may be -1.
	struct address address;
	char address_text[ADDRESS_MAX_BYTES]; ///< The value of ADDRESS_VARIABLE.
};

MUST_USE struct error *venue_open(struct venue **out);
/// Removes the socket's file and folder. Whoever ends the recording calls it.
void venue_remove(const struct venue *venue);
/// Closes this process's descriptors.
void venue_close(struct venue *venue);
/// Closes all but that of the shared memory.
void venue_close_sockets(struct venue *venue);
/// After a recording whose processes run on, and so keep the shared memory mapped: frees its pages.
void venue_empty_rings(const struct venue *venue);
void venue_free(struct venue *venue);
DEFINE_DROP(venue)
