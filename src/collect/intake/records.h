/// The rare, long records: threads, processes, modules and requests.
#pragma once

#include "collect/intake/reader.h"

/// `body` is still in the ring. False if the record is malformed.
bool record_dispatch(struct collector *collector, struct reader *reader, unsigned type, const void *body,
		     size_t bytes);
