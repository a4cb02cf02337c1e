/// Turns types into layouts.
#pragma once

#include "graph/native/native.h"

/// Where a part lies within the layout that is being made, and how the way to it is spelled.
struct position {
	uint32_t offset;
	uint32_t before; ///< The steps so far, but for the last.
	const char *text; ///< Of the last, which is made once its flags are known.
	unsigned flags;
	bool is_pointee; ///< The next member is spelled with an arrow.
	bool is_last; ///< Nothing follows it in the object.
	uint8_t depth;
};

struct builder {
	struct native *native;
	struct type_table *types;
	struct layout *layout; ///< Receives the slots.
	struct layout *whole; ///< The same, or the one of which it is a part.
	int *budget;
};

/// NULL for a type that does not exist. The result has no slots until it is completed.
struct layout *layout_of(struct native *native, struct type type, enum form form);
/// An empty one.
struct layout *layout_new(struct native *native);
struct layout *layout_complete(struct native *native, struct layout *layout);
/// The same for an object whose type is found only during a visit, and that lies in place at the end of
/// `step`.
struct layout *layout_after_step(struct native *native, const struct layout *layout, uint32_t step);
struct layout *layout_as_element(struct native *native, struct layout *layout);
/// The graph's type for a block that starts with such an object; 0 if it has no name.
uint32_t layout_name(struct native *native, struct layout *layout, enum extent extent);
/// The graph's type with the name `prefix` and then that of `type`, or 0.
uint32_t native_name(struct native *native, const char *prefix, struct type type);

/// The position after `text`, such as "[*]".
struct position position_after(struct builder *builder, struct position position, const char *text);
static inline struct position position_at(struct position position, uint32_t offset)
{
	position.offset += offset;
	return position;
}

/// Adds the slots of a value.
void builder_add_value(struct builder *builder, struct type type, struct position position);
/// Adds a slot, and sets its `offset`, `step` and `owns`.
void builder_add_slot(struct builder *builder, struct slot slot, struct position position, unsigned flags);
/// The slots of a value as a layout of their own, with offsets from the value's start.
struct layout *builder_part(struct builder *builder, struct type type, struct position position);
/// `position` names each of the `count` elements.
void builder_add_array(struct builder *builder, struct type element, uint64_t count,
		       struct position position);

/// The number within a value that says which of its alternatives it is.
struct tag {
	uint32_t offset, size;
};

struct tag tag_of_member(struct builder *builder, struct member member);
/// Adds a slot that chooses by the tag. `choices` are copied.
void builder_add_choice(struct builder *builder, uint64_t size, struct tag tag, const struct choice *choices,
			size_t count, struct position position);

/// Adds the slots of a member of `type`, which is gone once the count has the value `dead`.
void builder_add_counted(struct builder *builder, struct type type, struct tag count, uint64_t dead,
			 struct member value, struct position position);

/// A family of library types, and how to add their slots.
struct library_type {
	const char *names; ///< Without scope or arguments, with '|' between them.
	/// False if the type is not made as expected. Its members are then read like any others.
	bool (*add)(struct builder *builder, struct type type, struct position position);
};

/// These end with a zeroed row.
extern const struct library_type cxx_containers[], cxx_wrappers[], rust_containers[], rust_wrappers[];

/// rust_wrappers.c: enums, and pointers that come with a length or a vtable. False for any other type.
bool rust_add_builtin(struct builder *builder, struct type type, struct position position);
/// fortran_arrays.c: an allocatable array, or a pointer to an array. False for any other type.
bool fortran_add_array(struct builder *builder, struct type type, struct position position);
