/// Enters the records about resources other than the heap; see wire/resource_records.h.
#pragma once

#include "account/accounts.h"

struct collector;
struct reader;

/// By row of the profile's resources.
struct resource_types {
	uint32_t keys[MAX_RESOURCES], traits[MAX_RESOURCES];
};

/// Whether resources_read() takes records of this type.
bool resources_reads(unsigned type);
/// `body` is a private copy, followed by a NUL. False if the record is malformed.
bool resources_read(struct collector *collector, struct reader *reader, unsigned type, const void *body,
		    size_t bytes);
