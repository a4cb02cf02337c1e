/// Finds and parses the entries of .eh_frame, as the Linux Standard Base lays them out.
#include "unwind/cfi.h"

enum {
	PE_ABSOLUTE = 0x00,
	PE_ULEB = 0x01,
	PE_UDATA2 = 0x02,
	PE_UDATA4 = 0x03,
	PE_UDATA8 = 0x04,
	PE_SLEB = 0x09,
	PE_SDATA2 = 0x0a,
	PE_SDATA4 = 0x0b,
	PE_SDATA8 = 0x0c,
	PE_FORMAT_MASK = 0x0f,
	PE_PC_RELATIVE = 0x10,
	PE_DATA_RELATIVE = 0x30,
	PE_BASE_MASK = 0x70,
	PE_OMIT = 0xff,
};

static uint64_t read_number(struct bytes *bytes, uint8_t encoding)
{
	switch (encoding & PE_FORMAT_MASK) {
	case PE_ABSOLUTE:
	case PE_UDATA8:
	case PE_SDATA8:
		return bytes_unsigned(bytes, 8);
	case PE_ULEB:
		return bytes_uleb(bytes);
	case PE_SLEB:
		return bytes_sleb(bytes);
	case PE_UDATA2:
		return bytes_unsigned(bytes, 2);
	case PE_UDATA4:
		return bytes_unsigned(bytes, 4);
	case PE_SDATA2:
		return (uint64_t)bytes_signed(bytes, 2);
	case PE_SDATA4:
		return (uint64_t)bytes_signed(bytes, 4);
	default:
		bytes->failed = true;
		return 0;
	}
}

uintptr_t cfi_read_pointer(struct bytes *bytes, uint8_t encoding)
{
	unsigned base = encoding & PE_BASE_MASK;
	uintptr_t here = (uintptr_t)bytes->at;
	bytes->failed |= base != PE_ABSOLUTE && base != PE_PC_RELATIVE;
	return (base == PE_PC_RELATIVE ? here : 0) + read_number(bytes, encoding);
}

/// The body of the record at `address`, which is empty at the table's end.
static struct bytes record_at(struct bytes frames, uintptr_t address)
{
	bytes_take(&frames, address - (uintptr_t)frames.at);
	uint64_t size = bytes_unsigned(&frames, 4);
	return bytes_take(&frames, size == UINT32_MAX ? bytes_unsigned(&frames, 8) : size);
}

static bool parse_augmentation(const uint8_t *letter, struct bytes data, struct cfi_entry *entry)
{
	for (; *letter; letter++) {
		if (*letter == 'R')
			entry->pointer_encoding = (uint8_t)bytes_unsigned(&data, 1);
		else if (*letter == 'P')
			read_number(&data, (uint8_t)bytes_unsigned(&data, 1));
		else if (*letter == 'L')
			bytes_unsigned(&data, 1);
		else if (*letter == 'S')
			entry->is_signal_frame = true;
	}
	return !data.failed;
}

static bool parse_common(struct bytes record, struct cfi_entry *entry, bool *augmented)
{
	uint64_t id = bytes_unsigned(&record, 4), version = bytes_unsigned(&record, 1);
	const uint8_t *letters = record.at;
	while (bytes_unsigned(&record, 1))
		continue;
	if (record.failed || id != 0 || (version != 1 && version != 3 && version != 4) ||
	    (*letters && *letters != 'z'))
		return false;
	// The sizes of an address and of a segment selector.
	if (version == 4 && (bytes_unsigned(&record, 1) != sizeof(uintptr_t) || bytes_unsigned(&record, 1)))
		return false;

	entry->code_factor = bytes_uleb(&record);
	entry->data_factor = (int64_t)bytes_sleb(&record);
	uint64_t return_column = version == 1 ? bytes_unsigned(&record, 1) : bytes_uleb(&record);
	entry->return_column = (uint8_t)return_column;
	*augmented = *letters == 'z';
	if (*augmented && !parse_augmentation(letters + 1, bytes_take(&record, bytes_uleb(&record)), entry))
		return false;
	entry->common_program = record;
	return !record.failed && return_column < REGISTER_COUNT;
}

static bool parse_covering(struct bytes frames, struct bytes record, uintptr_t address,
			   struct cfi_entry *entry)
{
	uintptr_t here = (uintptr_t)record.at;
	uint64_t distance = bytes_unsigned(&record, 4);
	bool augmented;
	*entry = (struct cfi_entry){ 0 };
	if (!distance || !parse_common(record_at(frames, here - distance), entry, &augmented))
		return false;

	entry->start = cfi_read_pointer(&record, entry->pointer_encoding);
	entry->end = entry->start + read_number(&record, entry->pointer_encoding);
	if (augmented)
		bytes_take(&record, bytes_uleb(&record));
	entry->program = record;
	return !record.failed && entry->start <= address && address < entry->end;
}

static bool scan(struct bytes frames, uintptr_t first, uintptr_t address, struct cfi_entry *out)
{
	for (struct bytes record = record_at(frames, first); bytes_left(&record);
	     record = record_at(frames, (uintptr_t)record.end))
		if (parse_covering(frames, record, address, out))
			return true;
	return false;
}

struct index_header {
	uintptr_t frames_address;
	uint64_t count;
	const uint8_t *pairs; ///< NULL if it has no table that can be searched.
};

static struct index_header parse_index(struct bytes index)
{
	struct index_header header = { 0 };
	uint64_t version = bytes_unsigned(&index, 1);
	uint8_t frames_encoding = (uint8_t)bytes_unsigned(&index, 1);
	uint8_t count_encoding = (uint8_t)bytes_unsigned(&index, 1);
	uint8_t table_encoding = (uint8_t)bytes_unsigned(&index, 1);
	uintptr_t frames_address = cfi_read_pointer(&index, frames_encoding);
	if (version != 1 || index.failed)
		return header;

	header.frames_address = frames_address;
	if (count_encoding != PE_OMIT && table_encoding == (PE_DATA_RELATIVE | PE_SDATA4)) {
		header.count = read_number(&index, count_encoding);
		if (!index.failed && header.count && header.count <= (uint64_t)(index.end - index.at) / 8)
			header.pairs = index.at;
	}
	return header;
}

uintptr_t cfi_frames_address(struct bytes index)
{
	return parse_index(index).frames_address;
}

static uintptr_t index_field(const struct cfi_tables *tables, const uint8_t *field)
{
	int32_t offset;
	__builtin_memcpy(&offset, field, sizeof offset);
	return (uintptr_t)tables->index.at + (uintptr_t)(intptr_t)offset;
}

bool cfi_find_entry(const struct cfi_tables *tables, uintptr_t address, struct cfi_entry *out)
{
	struct index_header header = parse_index(tables->index);
	if (!header.pairs) {
		uintptr_t first =
			header.frames_address ? header.frames_address : (uintptr_t)tables->frames.at;
		return scan(tables->frames, first, address, out);
	}

	const uint8_t *pair = header.pairs;
	for (uint64_t count = header.count; count > 1; count -= count / 2)
		if (index_field(tables, pair + count / 2 * 8) <= address)
			pair += count / 2 * 8;
	return parse_covering(tables->frames, record_at(tables->frames, index_field(tables, pair + 4)),
			      address, out);
}
