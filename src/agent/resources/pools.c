/// Records the objects that a program declares through the pool functions of <heaptally.h>.
#include "agent/resources/pools.h"

#include "agent/core/heap.h"
#include "agent/resources/resource.h"

static struct resource_type pools = { "pool", "memory that the program's own pools hold", RESOURCE_SIZED };

void pool_alloc(const void *object, size_t size)
{
	if (!heap_allocation_passes(size))
		heap_allocated(thread_enter(), object, size, ENTRY_POOL, CALLER());
}

void pool_free(const void *object)
{
	if (heap_free_passes(object))
		return;
	struct thread *self = thread_enter();
	heap_releasing(self, RECORD_FREE, object);
	thread_leave(self);
}

void pool_add(const void *start, size_t size)
{
	if (!start)
		return;
	pool_free(start);
	resource_created(&pools, (struct creation){ "heaptally_pool_add", (uintptr_t)start, size }, CALLER());
}

void pool_reset(const void *start, size_t size)
{
	struct released_record record = { (uintptr_t)start, (uintptr_t)start + size - 1 };
	if (start && size)
		writer_send(RECORD_POOL_RESET, &record, sizeof record);
}

void pool_remove(const void *start, size_t size)
{
	pool_reset(start, size);
	if (start)
		resource_released(&pools, (uintptr_t)start);
}
