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
#define CAPTURED_SIZE 208

#ifndef __ASSEMBLER__
#include <stdint.h>

#define CAPTURE_WORD_LIMIT 4096
#define CAPTURE_FLOAT_BYTES CAPTURED_WORDS
#define CAPTURE_TARGET_LIMIT 256
#define CAPTURE_OUTPUT_LIMIT 4
#define CAPTURE_STRING_SIZE 98 /* a string that fills it is shown as cut */
#define CAPTURE_STRUCT_SIZE 1024
/* What all the targets of a call may take. With the words, that leaves most of a ring free. */
#define CAPTURE_TARGET_BYTES 0x10000
#define CAPTURE_UNREADABLE 0xffff /* in the place of a target's length */
/* The word of a result that holds where the caller asked for it, if CAPTURE_RESULT_ADDRESS. */
#define RESULT_ADDRESS_WORD 2

#define STATM_COUNTERS 3
#define PAGE_FAULT_COUNTERS 2
#define COUNTER_COUNT (STATM_COUNTERS + PAGE_FAULT_COUNTERS)

enum capture_flag {
	CAPTURE_STATM = 1 << 0,
	CAPTURE_PAGE_FAULTS = 1 << 1,
	CAPTURE_NATIVE_STACK = 1 << 2,
	CAPTURE_RESULT = 1 << 3,
	/* What the result points at. */
	CAPTURE_RESULT_STRING = 1 << 4,
	CAPTURE_RESULT_STD_STRING = 1 << 5,
	CAPTURE_RESULT_SYMBOL = 1 << 6,
	/* The result is in memory whose address is known only at the entry. */
	CAPTURE_RESULT_ADDRESS = 1 << 7,
	CAPTURE_RESULT_FLOATS = 1 << 8, /* some of it may be in floating-point registers */
	CAPTURE_OUTPUTS = 1 << 9, /* some targets are outputs */
};

enum target_kind { TARGET_STRING, TARGET_STD_STRING, TARGET_STRUCT, TARGET_SYMBOL, TARGET_KINDS };

/* What a word points at. */
struct capture_target {
	uint16_t word : 15;
	uint16_t is_output : 1; /* the word is taken at the entry, and followed at the exit */
	uint16_t kind : 2;
	uint16_t size : 14; /* the most bytes that it may give */
};

#define TARGET_SYMBOL_SIZE 12 /* 4 bytes of module handle and 8 of ELF address */

/* It fills just one cell of a ring. */
struct capture_request {
	uint32_t id; /* from 1; 0 for a result */
	uint16_t flags;
	uint16_t word_count;
	uint16_t target_count;
	uint8_t float_bytes;
	uint8_t word_size; /* in a message */
	union {
		uint32_t result_size; /* of a struct that is returned in memory */
		uint32_t native_stack; /* in a message: the recorder's number for it */
	};
};

/* The answer to REQUEST_CAPTURE. */
struct capture_order {
	struct capture_request request;
	struct capture_target targets[CAPTURE_TARGET_LIMIT];
};

/*
 * The body of RING_ARGUMENTS and RING_RESULT is the request, and then:
 *  - the words and the floats;
 *  - the counters of CAPTURE_STATM and of CAPTURE_PAGE_FAULTS, 8 bytes each;
 *  - for each target: itself, 2 bytes of length, and that many bytes. A TARGET_SYMBOL that
 *    lies in no module is left out. A TARGET_STD_STRING whose text is unreadable gives a NUL,
 *    which no text holds, and then the word that points there. Outputs are left out too;
 *  - in a result with CAPTURE_OUTPUTS, for each output: 4 bytes of its request's id, its word,
 *    and its target as above. An id of 0 ends them.
 */
#endif
