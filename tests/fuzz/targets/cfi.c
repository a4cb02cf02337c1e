/// Unwind tables, which the agent reads in every binary, and stack walks by them.
///
/// The input is two bytes for the size of .eh_frame_hdr, then that section and .eh_frame, which describe the
/// code just below them.
#include "fuzz.h"

#include "unwind/general.h"
#include "unwind/host.h"
#include "unwind/stack.h"

#include <sanitizer/asan_interface.h>
#include <string.h>

enum {
	CODE_BYTES = 8192,
	TABLE_BYTES = 16384,
	STACK_WORDS = 1024,
	CALL_DISTANCE = 52,
};

static _Alignas(WINDOW_PAGE_BYTES) uint8_t binary[CODE_BYTES + TABLE_BYTES];
static _Alignas(WINDOW_PAGE_BYTES) uintptr_t words[STACK_WORDS];
static struct cfi_tables tables;

bool unwind_host_tables(uintptr_t address, struct cfi_tables *out)
{
	*out = tables;
	return address - (uintptr_t)binary < CODE_BYTES - 16;
}

void unwind_host_guessing(uintptr_t address)
{
	(void)address;
}

bool unwind_host_readable(uintptr_t address)
{
	return address - (uintptr_t)words < sizeof words;
}

void unwind_host_pause(void)
{
}

void *unwind_host_map(size_t size)
{
	return pages_new(size);
}

void unwind_host_unmap(void *memory, size_t size)
{
	pages_free(memory, size);
}

static void load_tables(const uint8_t *data, size_t size, size_t index_bytes)
{
	uint8_t *start = binary + CODE_BYTES;
	ASAN_UNPOISON_MEMORY_REGION(start, TABLE_BYTES);
	memcpy(start, data, size);
	ASAN_POISON_MEMORY_REGION(start + size, TABLE_BYTES - size);
	tables = (struct cfi_tables){ .index = { start, start + index_bytes },
				      .frames = { start + index_bytes, start + size },
				      .code_start = (uintptr_t)binary };
	rules_forget(0, UINTPTR_MAX);
}

static void walk_from(uintptr_t pc)
{
	static struct stack stack = { .depth_limit = 200 };
	if (pc < (uintptr_t)binary + 2 * CALL_DISTANCE)
		stack_reset(&stack);
	uintptr_t sp = (uintptr_t)&words[8], fp = (uintptr_t)&words[16];
	stack_walk(&stack, pc, sp, fp);

	struct general_frame frame = { pc }, caller;
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		frame.registers[i] = i == REGISTER_SP ? sp : fp;
	for (int depth = 0; depth < 4 && general_step(&frame, &stack.window, &caller) == GENERAL_STEPPED;
	     depth++)
		frame = caller;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 2 || size > TABLE_BYTES)
		return 0;
	load_tables(data + 2, size - 2, LESSER((size_t)(data[0] | data[1] << 8), size - 2));
	// Every other word of the stack is a return address, and the rest are frame pointers.
	uint64_t seed = 0;
	for (size_t i = 0; i < STACK_WORDS; i++)
		words[i] = i % 2 ? (uintptr_t)&binary[fuzz_random_below(&seed, CODE_BYTES)]
				 : (uintptr_t)&words[i] + 16 * fuzz_random_below(&seed, 64);
	for (size_t offset = CALL_DISTANCE; offset < CODE_BYTES; offset += CALL_DISTANCE)
		walk_from((uintptr_t)&binary[offset]);
	return 0;
}
