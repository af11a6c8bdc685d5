/*
 * Capturing values. The guest knows no types: it copies the registers and stack words that the
 * recorder asks for, and follows those that are said to point at something.
 *
 * A call's words are its integer argument registers and then the words on its stack. Its floats
 * are the floating-point argument registers, as bytes. A result has the same, from its registers.
 */
#pragma once

/* struct captured_registers, which the trampolines fill in. */
#define CAPTURED_FLOATS 0
#define CAPTURED_WORDS 128
#define CAPTURED_RESULT_ADDRESS (CAPTURED_WORDS + 8 * __SIZEOF_POINTER__)
#define CAPTURED_SIZE 224

#ifndef __ASSEMBLER__
#include <stdint.h>

#define CAPTURE_WORD_LIMIT 4096
#define CAPTURE_FLOAT_BYTES CAPTURED_WORDS
#define CAPTURE_TARGET_LIMIT 256
#define CAPTURE_LEVEL_LIMIT 8
#define CAPTURE_OUTPUT_LIMIT 4
#define CAPTURE_CHAIN_LIMIT 5 /* of the kinds of exit that a chain of tail calls may want */
#define CAPTURE_STRUCT_SIZE 1024
#define CAPTURE_STRING_SIZE 98 /* by default, and for each past CAPTURE_TEXT_BYTES */
#define CAPTURE_STRING_LIMIT 0x10000
/* What a message's strings and other targets may take. That leaves half of a ring free. */
#define CAPTURE_TEXT_BYTES (2 * (CAPTURE_STRING_LIMIT + 1))
#define CAPTURE_TARGET_BYTES 0x10000
#define CAPTURE_MESSAGE_LIMIT 0x3f000
/* The words of a result that follow its two registers. */
#define RESULT_ADDRESS_WORD 2 /* where the caller asked for it, if CAPTURE_RESULT_ADDRESS */
#define RESULT_ERRNO_WORD 3 /* if CAPTURE_ERRNO; 0 if the guest cannot find it */

#define STATM_COUNTERS 3
#define PAGE_FAULT_COUNTERS 2
#define COUNTER_COUNT (STATM_COUNTERS + PAGE_FAULT_COUNTERS)

enum capture_flag {
	CAPTURE_STATM = 1 << 0,
	CAPTURE_PAGE_FAULTS = 1 << 1,
	CAPTURE_NATIVE_STACK = 1 << 2,
	CAPTURE_RESULT = 1 << 3,
	/* The result is in memory whose address is known only at the entry. */
	CAPTURE_RESULT_ADDRESS = 1 << 4,
	CAPTURE_RESULT_FLOATS = 1 << 5, /* some of it may be in floating-point registers */
	CAPTURE_ERRNO = 1 << 6,
	CAPTURE_KEEPS_WORDS = 1 << 7, /* the exit has a TARGET_KEPT */
	CAPTURE_PROBE = 1 << 8, /* no call, but a USDT probe, whose words are its operands */
	CAPTURE_WAKES = 1 << 9, /* the call may switch tracing on: see dormancy.h */
};

#define CAPTURE_COUNTERS (CAPTURE_STATM | CAPTURE_PAGE_FAULTS)
#define CAPTURE_NOTES (CAPTURE_COUNTERS | CAPTURE_NATIVE_STACK | CAPTURE_PROBE)

enum target_kind {
	TARGET_BYTES,
	TARGET_STRING, /* up to a NUL, which is left out */
	TARGET_COUNTED, /* a string of as many bytes as the word at `length_at` says */
	TARGET_LONG_LIBCXX, /* the same, but empty unless the word before that one is odd */
	TARGET_SYMBOL, /* 4 bytes of module handle and 8 of ELF address; empty outside the modules
			*/
	TARGET_KEPT, /* at an exit: the word itself, as the call's entry had it */
};

#define TARGET_SYMBOL_SIZE 12

/*
 * What a pointer leads to. The pointer lies among the call's words if `level` is 0, and otherwise
 * in the bytes of the last target of the level before.
 */
struct capture_target {
	uint32_t size : 24; /* the most bytes that it may give */
	uint32_t kind : 4;
	uint32_t level : 4;
	uint16_t pointer_at, length_at; /* in bytes */
	uint32_t offset; /* from where the pointer points */
};

static inline int target_is_string(struct capture_target target)
{
	return target.kind >= TARGET_STRING && target.kind <= TARGET_LONG_LIBCXX;
}

/* In a message, a target is 4 bytes of length and that many bytes. */
#define TARGET_UNREADABLE UINT32_MAX
#define TARGET_IS_CUT 0x80000000 /* of a string that may go on */

#define PROBE_ARGUMENT_LIMIT 12
/* An operand gives a word, so on a 32-bit port an argument may take two. */
#define PROBE_OPERAND_LIMIT (PROBE_ARGUMENT_LIMIT * sizeof(uint64_t) / sizeof(uintptr_t))
/* Beside the DWARF numbers of registers. */
#define OPERAND_SITE 0xfe /* the probe's own address */
#define OPERAND_NONE 0xff

/* An argument of a probe: base + index * scale + displacement, or what lies there. */
struct probe_operand {
	uint8_t base, index, scale;
	uint8_t size : 7;
	uint8_t is_in_memory : 1;
	uint32_t displacement[2]; /* the low half first */
};

_Static_assert(sizeof(struct probe_operand) == sizeof(struct capture_target), "a spec has both");

/* It fills just one cell of a ring. */
struct capture_request {
	uint32_t id; /* from 1; 0 for a result */
	uint16_t flags;
	uint16_t word_count;
	uint16_t target_count;
	uint8_t float_bytes;
	uint8_t word_size;
	uint32_t native_stack; /* in a message: the recorder's number for it */
};

/* The reply to REQUEST_CAPTURE. */
struct capture_spec {
	struct capture_request request;
	uint16_t exit_id; /* from 1, and shared by the exits that have the same targets; 0 for none
			   */
	uint16_t exit_target_count;
	struct capture_target
		targets[]; /* the entry's, and then the exit's or a probe's operands */
};

/* In a result, before the targets of one kind of exit. */
struct exit_part {
	uint32_t exit_id;
	uint32_t size;
};

/*
 * The body of RING_ARGUMENTS and RING_RESULT is the request, and then:
 *  - the words and the floats;
 *  - the counters of CAPTURE_STATM and of CAPTURE_PAGE_FAULTS, 8 bytes each;
 *  - the targets of an entry, or `target_count` parts of an exit. The calls of a chain of tail
 * calls may each have their own view of the one result.
 */
#endif
