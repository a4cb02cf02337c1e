/// Flattens a type's members into slots, and leaves the types of the standard libraries to their tables.
#include "graph/native/layouts.h"

#include "base/memory.h"
#include "base/text.h"
#include "graph/native/follow.h"
#include "graph/native/type_names.h"

#include <ctype.h>
#include <dwarf.h>

enum {
	MAX_DEPTH = 60,
	MAX_PARTS = 100000, ///< Of one type.
};

struct layout *layout_new(struct native *native)
{
	struct layout *layout = NEW(struct layout);
	layout->row = (uint32_t)array_add(&native->layouts, layout);
	layout->is_complete = true;
	return layout;
}

struct layout *layout_of(struct native *native, struct type type, enum form form)
{
	if (!type_exists(type) || type_tag(type) == DW_TAG_subroutine_type)
		return NULL;
	type = type_unique(&native->types, type);
	const uint64_t key = (uintptr_t)type.die.addr << 3 | form;
	uint32_t row = map_get(&native->layout_rows, key);
	if (row)
		return native->layouts.items[row];
	struct layout *layout = layout_new(native);
	*layout = (struct layout){ layout->row, type, form, type_size(&native->types, type),
				   dwarf_hasattr(&type.die, DW_AT_containing_type) };
	map_put(&native->layout_rows, key, layout->row);
	return layout;
}

struct layout *layout_as_element(struct native *native, struct layout *layout)
{
	if (!layout->as_element)
		layout->as_element = layout_of(native, layout->type, FORM_ELEMENT);
	return layout->as_element;
}

uint32_t native_name(struct native *native, const char *prefix, struct type type)
{
	const char *name = type_name(&native->types, type);
	SCOPED(memory) char *text = name ? string_format("%s%s", prefix, name) : NULL;
	return text ? traversal_type(native->traversal, text, false) : 0;
}

static bool is_library_type(struct type type, const char *names)
{
	return type_is_library(type) && type_name_is_among(type_own_name(type), names);
}

uint32_t layout_name(struct native *native, struct layout *layout, enum extent extent)
{
	if (layout->names[extent])
		return layout->names[extent];
	// A block with a count of references is called after its value.
	struct type type = layout->type;
	bool is_counted =
		is_library_type(type, "RcInner|RcBox|ArcInner|_Sp_counted_ptr_inplace|__shared_ptr_emplace");
	if (is_counted)
		type = type_argument(&native->types, type, 0);
	if (is_counted && is_library_type(type, "RefCell|Cell|Mutex|RwLock"))
		type = type_argument(&native->types, type, 0);
	const char *name = type_name(&native->types, type);
	if (!name)
		return 0;
	SCOPED(memory)
	char *text = extent == EXTENT_ONE    ? string_copy(name)
		     : extent == EXTENT_MORE ? string_format("%s (and more)", name)
		     : type_is_rust(type)    ? string_format("[%s]", name)
					     : string_format("%s[]", name);
	return layout->names[extent] = traversal_type(native->traversal, text, is_counted);
}

struct position position_after(struct builder *builder, struct position position, const char *text)
{
	if (*position.text)
		position.before =
			traversal_step(builder->native->traversal, position.before, position.text, 0);
	position.text = text;
	position.is_pointee = false;
	return position;
}

void builder_add_slot(struct builder *builder, struct slot slot, struct position position, unsigned flags)
{
	flags |= position.flags;
	slot.offset = position.offset;
	slot.step = traversal_step(builder->native->traversal, position.before, position.text, flags);
	slot.owns = flags & (STEP_OWNS | STEP_COUNTED);
	array_add(&builder->layout->slots, slot);
}

struct layout *builder_part(struct builder *builder, struct type type, struct position position)
{
	struct builder inner = *builder;
	inner.layout = layout_new(builder->native);
	inner.layout->size = type_size(builder->types, type);
	position.offset = 0;
	position.is_last = false;
	builder_add_value(&inner, type, position);
	return inner.layout;
}

void builder_add_array(struct builder *builder, struct type element, uint64_t count, struct position position)
{
	struct layout *part = builder_part(builder, element, position);
	if (part->slots.count && part->size && count <= INT32_MAX / part->size)
		builder_add_slot(
			builder,
			(struct slot){ walk_array, .size = (uint32_t)(count * part->size), .layout = part },
			position, 0);
}

struct tag tag_of_member(struct builder *builder, struct member member)
{
	return (struct tag){ member.offset, (uint32_t)LESSER(type_size(builder->types, member.type), 8u) };
}

void builder_add_choice(struct builder *builder, uint64_t size, struct tag tag, const struct choice *choices,
			size_t count, struct position position)
{
	struct native *native = builder->native;
	bool has_slots = false;
	for (size_t i = 0; i < count; i++)
		has_slots |= choices[i].layout && choices[i].layout->slots.count;
	if (!has_slots)
		return;
	struct slot slot = { walk_choice, .size = (uint32_t)size };
	slot.fields[CHOICE_TAG_OFFSET] = tag.offset;
	slot.fields[CHOICE_TAG_SIZE] = tag.size;
	slot.fields[CHOICE_FIRST] = (uint32_t)native->choices.count;
	slot.fields[CHOICE_COUNT] = (uint32_t)count;
	memcpy(array_extend(&native->choices, count), choices, count * sizeof *choices);
	builder_add_slot(builder, slot, position, 0);
}

void builder_add_counted(struct builder *builder, struct type type, struct tag count, uint64_t dead,
			 struct member value, struct position position)
{
	struct builder inner = *builder;
	inner.layout = layout_new(builder->native);
	inner.layout->size = type_size(builder->types, type);
	struct position place = position;
	place.offset = value.offset;
	place.is_last = false;
	builder_add_value(&inner, value.type, place);
	const struct choice choices[] = { { dead }, { .is_default = true, .layout = inner.layout } };
	builder_add_choice(builder, inner.layout->size, count, choices, LENGTH(choices), position);
}

static void add_pointer(struct builder *builder, struct type type, struct position position)
{
	struct type target = type_target(builder->types, type);
	if (type_tag(target) == DW_TAG_subroutine_type)
		return;
	// The base of a library's node says nothing about the block.
	if (*type_own_name(target) == '_' && type_is_library(target))
		target = (struct type){ 0 };
	struct layout *layout = layout_of(builder->native, target,
					  type_tag(type) == DW_TAG_pointer_type ? FORM_POINTEE : FORM_VALUE);
	unsigned flags = starts_with(type_own_name(type), "alloc::boxed::Box<") ? STEP_OWNS : 0;
	if (layout && layout->type.die.addr == builder->whole->type.die.addr && !flags && !position.flags &&
	    !(builder->whole->form & FORM_ELEMENT)) {
		flags = STEP_LINK;
		builder->whole->has_links = true;
	}
	builder_add_slot(builder,
			 (struct slot){ walk_pointer, .size = 8, .layout = layout,
					.may_be_borrowed = !type_is_c(type) },
			 position, flags);
}

static void add_array(struct builder *builder, struct type type, struct position position)
{
	if (fortran_add_array(builder, type, position))
		return;
	uint64_t count = type_length(type);
	// Before C99, a flexible array was written with one element.
	if (position.is_last && count <= 1 && !type_is_rust(type)) {
		builder->whole->is_flexible = true;
		count = 0;
	} else if (!count) {
		return;
	}
	builder_add_array(builder, type_target(builder->types, type), count,
			  position_after(builder, position, "[*]"));
}

/// The position of a member. Those of the standard libraries are left out of paths.
static struct position enter_member(struct builder *builder, struct type owner, Dwarf_Die *member,
				    struct position position)
{
	const char *name = dwarf_diename(member), *owner_name = type_own_name(owner);
	const bool is_rust = type_is_rust(owner);
	if (!name || dwarf_tag(member) == DW_TAG_inheritance ||
	    ((is_rust || *name == '_') && type_is_library(owner)))
		return position;
	// The fields of a Rust tuple, and what gcc's lambdas capture.
	if (starts_with(name, "__") &&
	    (is_rust ? isdigit((unsigned char)name[2]) : !*owner_name || *owner_name == '<'))
		name += 2;
	const char *mark = type_is_fortran(owner) ? "%" : position.is_pointee && !is_rust ? "->" : ".";
	position.flags = 0;
	return position_after(builder, position,
			      string_pool_format(&builder->types->texts, "%s%s", mark, name));
}

static bool may_hold_pointer(struct type type)
{
	int tag = type_tag(type);
	return tag == DW_TAG_base_type ? type.alias && strstr(type.alias, "intptr_t")
				       : tag && tag != DW_TAG_enumeration_type;
}

static void add_members(struct builder *builder, struct type type, struct position position)
{
	uint32_t offset, last_offset = 0;
	DWARF_EACH_CHILD(member, &type.die)
		if (member_offset(&member, &offset))
			last_offset = GREATER(last_offset, offset);
	DWARF_EACH_CHILD(member, &type.die) {
		if (!member_offset(&member, &offset))
			continue;
		const char *name = dwarf_diename(&member);
		struct type inner = type_of_entry(builder->types, type, &member);
		if (!may_hold_pointer(inner) || (name && starts_with(name, "_vptr")))
			continue;
		struct position place = position_at(enter_member(builder, type, &member, position), offset);
		place.is_last &= offset == last_offset && (offset || type_tag(inner) != DW_TAG_array_type);
		builder_add_value(builder, inner, place);
	}
}

/// Nothing says which member is in use. So the types are believed only if no other member could hold a
/// pointer.
static void add_union(struct builder *builder, struct type type, struct position position)
{
	Dwarf_Die only;
	unsigned count = 0, with_slots = 0;
	uint32_t offset;
	DWARF_EACH_CHILD(member, &type.die) {
		if (!member_offset(&member, &offset))
			continue;
		struct type inner = type_of_entry(builder->types, type, &member);
		const struct layout *part = builder_part(builder, inner, position);
		with_slots += part->slots.count > 0;
		if (part->slots.count || (part->size >= 8 && type_tag(inner) == DW_TAG_array_type)) {
			only = member;
			count++;
		}
	}
	position.is_last = false;
	if (with_slots && count == 1)
		builder_add_value(builder, type_of_entry(builder->types, type, &only),
				  enter_member(builder, type, &only, position));
	else if (with_slots)
		builder_add_slot(
			builder,
			(struct slot){ walk_words, .size = (uint32_t)type_size(builder->types, type) },
			position, 0);
}

static bool add_from_table(struct builder *builder, const struct library_type *row, struct type type,
			   struct position position)
{
	for (; row->names; row++)
		if (type_name_is_among(type_own_name(type), row->names))
			return row->add(builder, type, position);
	return false;
}

static void add_record(struct builder *builder, struct type type, struct position position)
{
	const bool is_rust = type_is_rust(type);
	if (type_is_library(type) &&
	    (add_from_table(builder, is_rust ? rust_containers : cxx_containers, type, position) ||
	     add_from_table(builder, is_rust ? rust_wrappers : cxx_wrappers, type, position)))
		return;
	if (is_rust && rust_add_builtin(builder, type, position))
		return;
	if (type_tag(type) == DW_TAG_union_type)
		add_union(builder, type, position);
	else
		add_members(builder, type, position);
}

void builder_add_value(struct builder *builder, struct type type, struct position position)
{
	if (++position.depth > MAX_DEPTH || --*builder->budget < 0 || !may_hold_pointer(type))
		return;
	switch (type_tag(type)) {
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		add_pointer(builder, type, position);
		break;
	case DW_TAG_base_type:
		builder_add_slot(builder, (struct slot){ walk_words, .size = 8 }, position, 0);
		break;
	case DW_TAG_array_type:
		add_array(builder, type, position);
		break;
	default:
		if (type_is_record(type))
			add_record(builder, type, position);
	}
}

static void add_entry(struct builder *builder, struct type type, struct position position)
{
	struct member inner = type_member(builder->types, type, "__cc|__cc_");
	// The search goes into the members, which may have such a pair of their own.
	if (starts_with(type_own_name(type), "__") && inner.exists)
		type = inner.type;
	struct member key = type_member(builder->types, type, "first|__0");
	struct member value = type_member(builder->types, type, "second|__1");
	// Rust's sets are maps to nothing.
	bool is_set = type_is_rust(type) && !type_size(builder->types, value.type);
	builder_add_value(
		builder, key.type,
		position_at(is_set ? position : position_after(builder, position, ".key"), key.offset));
	builder_add_value(builder, value.type, position_at(position, value.offset));
}

struct layout *layout_complete(struct native *native, struct layout *layout)
{
	if (layout->is_complete)
		return layout;
	layout->is_complete = true;
	struct builder builder = { native, &native->types, layout, layout, &(int){ MAX_PARTS } };
	struct position position = { .text = layout->form & FORM_ELEMENT ? "[*]" : "",
				     .is_pointee = layout->form & FORM_POINTEE,
				     .is_last = layout->form == FORM_POINTEE };
	if (layout->form & FORM_ENTRY)
		add_entry(&builder, layout->type, position);
	else
		builder_add_value(&builder, layout->type, position);
	return layout;
}

struct layout *layout_after_step(struct native *native, const struct layout *layout, uint32_t step)
{
	const uint64_t key = map_pair(layout->row, step);
	if (!map_get(&native->rows_after_steps, key)) {
		struct layout *whole = layout_new(native);
		struct builder builder = { native, &native->types, whole, whole, &(int){ MAX_PARTS } };
		builder_add_value(&builder, layout->type, (struct position){ .before = step, .text = "" });
		map_put(&native->rows_after_steps, key, whole->row);
	}
	return native->layouts.items[map_get(&native->rows_after_steps, key)];
}
