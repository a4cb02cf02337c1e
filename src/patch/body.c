/// Examines the machine code of a function that is to be patched.
#include "patch/body.h"

#include "base/map.h"
#include "base/memory.h"
#include "wire/patch.h"

enum {
	MAX_FUNCTION_BYTES = 1 << 20,
	/// How many callees are searched for a call that the compiler could not see into.
	MAX_CALLEES = 48,
};

struct body body_read(struct binary *binary, uint64_t address)
{
	uint64_t size = binary_function_size(binary, address);
	struct body body = { address, size <= MAX_FUNCTION_BYTES ? size : 0 };
	body.code = memory_new(body.size + PATCH_MAX_MOVED_BYTES, 1);
	body.readable = binary_read_code(binary, address, body.code, body.size + PATCH_MAX_MOVED_BYTES);
	body.size = body.readable >= body.size ? body.size : 0;
	return body;
}

void drop_body(struct body *body)
{
	free(body->code);
}

const char *body_check_branches(const struct body *body, struct transfer_reader reader, size_t jump_bytes)
{
	for (size_t offset = 0; offset < body->size;) {
		struct transfer transfer = reader.read(reader.context, body, offset);
		if (!transfer.size)
			return "it holds an instruction that cannot be decoded";
		uint64_t distance = transfer.target - body->address;
		if (distance < jump_bytes && (distance || !transfer.is_call))
			return "it jumps back into its first instructions";
		offset += transfer.size;
	}
	return NULL;
}

bool body_calls_unknown_code(struct binary *binary, uint64_t address, struct transfer_reader reader)
{
	uint64_t callees[MAX_CALLEES] = { address };
	SCOPED(map) struct map seen = { 0 };
	for (size_t next = 0, count = 1; next < count; next++) {
		SCOPED(body) struct body body = body_read(binary, callees[next]);
		struct transfer transfer;
		for (size_t at = 0;
		     at < body.size && (transfer = reader.read(reader.context, &body, at)).size;
		     at += transfer.size) {
			uint64_t target = transfer.target;
			if (!target && transfer.is_call)
				return true;
			if (!target || target - body.address < body.size || map_get(&seen, target))
				continue;
			if (binary_is_import_stub(binary, target))
				return true;
			map_put(&seen, target, 1);
			if (count < MAX_CALLEES)
				callees[count++] = target;
		}
	}
	return false;
}
