/// What the unwinder needs to know of the processor. Each one's header defines:
///
///   REGISTER_COUNT, REGISTER_SP, REGISTER_FP   in DWARF's numbering
///   SLOT_UNIT_BYTES                            the unit in which rules tell where a register is saved
///   FRAME_RECORD_IS_ON_TOP                     whether the caller's stack pointer is the frame pointer + 16
///   FRAME_MARK()                               an address as far from that as in any other function
///   CALLER()                                   the `struct caller` of the function that it stands in
///   registers_capture(values)                  stores the caller's registers, and gives its address
///   return_address_clean(value)                the address, without any signature
///   return_address_stored(word, address)       `*word`, given that it cleans to `address`
///   follows_call(address, earliest)            whether a call instruction could end at `address`
///   follows_frame_setup(address, earliest)     whether the frame pointer is set just before `address`
#pragma once

#include <stdbool.h>
#include <stdint.h>

/// A function that is waiting for a call to return.
struct caller {
	uintptr_t pc, sp, fp;
};

#if defined(__x86_64__)
#include "unwind/registers/x86_64.h"
#elif defined(__aarch64__)
#include "unwind/registers/aarch64.h"
#else
#error "heaptally has no unwinder for this processor"
#endif
