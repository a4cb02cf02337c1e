/// Gives the unwinder what unwind/host.h asks for: unwind tables, memory, and probes of addresses.
#include "unwind/host.h"

#include "agent/core/modules.h"
#include "agent/core/writer.h"
#include "agent/runtimes/jit.h"

bool unwind_host_tables(uintptr_t address, struct cfi_tables *out)
{
	const struct module *module = modules_find(address);
	if (module)
		*out = module->tables;
	return module && out->frames.at;
}

void unwind_host_guessing(uintptr_t address)
{
	struct module *module = modules_find(address);
	if (!module)
		jit_describe(address);
	else if (!atomic_exchange(&module->reported_missing_tables, true))
		writer_blind_spot(thread_current, BLIND_NO_TABLES, address);
}

bool unwind_host_readable(uintptr_t address)
{
	return nolibc_readable(address);
}

void unwind_host_pause(void)
{
	nolibc_sleep();
}

void *unwind_host_map(size_t size)
{
	return nolibc_map(size);
}

void unwind_host_unmap(void *memory, size_t size)
{
	nolibc_unmap(memory, size);
}
