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
#define CAPTURED_SITE (CAPTURED_WORDS + 8 * __SIZEOF_POINTER__)
#define CAPTURED_SIZE 208

#ifndef __ASSEMBLER__
#include <stdint.h>

#define CAPTURE_WORD_LIMIT 32
#define CAPTURE_FLOAT_BYTES CAPTURED_WORDS
#define CAPTURE_STRING_LIMIT 8 /* for one call, blocks included */
#define CAPTURE_STRING_SIZE 99 /* one more than is shown, so that a cut can be told */
#define CAPTURE_BLOCK_SIZE 96 /* of a struct that is passed by its address */
#define CAPTURE_UNREADABLE 0xff /* in the place of a string's length */

enum capture_flag {
	CAPTURE_STATM = 1 << 0,
	CAPTURE_PAGE_FAULTS = 1 << 1,
	CAPTURE_NATIVE_STACK = 1 << 2,
	CAPTURE_RESULT = 1 << 3,
	/* What the first word of the result points at. */
	CAPTURE_RESULT_STRING = 1 << 4,
	CAPTURE_RESULT_STD_STRING = 1 << 5,
	CAPTURE_RESULT_SYMBOL = 1 << 6,
	CAPTURE_RESULT_BLOCK = 1 << 7,
};

struct capture_request {
	uint32_t id; /* from 1; 0 for a result */
	uint8_t flags;
	uint8_t word_count;
	uint16_t float_bytes;
	uint32_t string_words; /* a bit for each word */
	uint32_t std_string_words;
	uint32_t block_words;
	uint32_t symbol_words;
	uint32_t native_stack; /* in a message: the recorder's number for the stack that it took */
};

/*
 * The body of RING_ARGUMENTS and RING_RESULT is the request, and then:
 *  - the words, each as 8 bytes, and the floats;
 *  - 3 counters of 8 bytes for CAPTURE_STATM, and 2 for CAPTURE_PAGE_FAULTS;
 *  - for each word in turn: if it is a string or a block, a byte of length and the bytes; if it may
 *    point at a symbol, 4 bytes of module handle and 8 of ELF address.
 */
#endif
