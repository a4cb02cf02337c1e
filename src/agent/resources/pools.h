/// The pool functions of <heaptally.h>. An object is a heap block; the space that it lies in is not.
#pragma once

#include <stddef.h>

void pool_add(const void *start, size_t size);
void pool_reset(const void *start, size_t size);
void pool_remove(const void *start, size_t size);
void pool_alloc(const void *object, size_t size);
void pool_free(const void *object);
