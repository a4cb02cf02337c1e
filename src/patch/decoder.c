/// Loads the disassembler Capstone on first use.
#include "patch/decoder.h"

#include "patch/decoder_library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#define QUOTE(text) #text
#define LIBRARY_OF(version) "libcapstone.so." QUOTE(version)
const char decoder_library[] = LIBRARY_OF(CS_API_MAJOR);

#define FUNCTIONS(X) X(cs_open) X(cs_close) X(cs_option) X(cs_malloc) X(cs_free) X(cs_disasm_iter)

static struct {
#define X(name) __typeof__(name) *name;
	FUNCTIONS(X)
#undef X
	bool is_whole;
} capstone;

static void load(void)
{
	void *library = dlopen(decoder_library, RTLD_LAZY);
	capstone.is_whole = library;
#define X(name) capstone.is_whole = capstone.is_whole && (capstone.name = dlsym(library, #name));
	FUNCTIONS(X)
#undef X
}

bool decoder_open(cs_arch processor, cs_mode mode, struct decoder *out)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, load);
	if (!capstone.is_whole || capstone.cs_open(processor, mode, &out->handle) != CS_ERR_OK)
		return false;
	capstone.cs_option(out->handle, CS_OPT_DETAIL, CS_OPT_ON);
	out->instruction = capstone.cs_malloc(out->handle);
	return out->instruction;
}

void drop_decoder(struct decoder *decoder)
{
	if (decoder->instruction)
		capstone.cs_free(decoder->instruction, 1);
	if (decoder->handle)
		capstone.cs_close(&decoder->handle);
}

const cs_insn *decoder_read(struct decoder *decoder, const uint8_t *code, size_t size, uint64_t address)
{
	return capstone.cs_disasm_iter(decoder->handle, &code, &size, &address, decoder->instruction)
		       ? decoder->instruction
		       : NULL;
}

bool instruction_is(const cs_insn *instruction, cs_group_type group)
{
	return memchr(instruction->detail->groups, (int)group, instruction->detail->groups_count);
}
