/*
 * glibc hides the stack pointer in a jmp_buf by mixing it with a secret and rotating it. Where the
 * word lies, and where the secret does, is private and has changed. So setjmp() is tried at a few
 * known depths, which shows both.
 */
#include "libmcount/jump_target.h"

#include <setjmp.h>

#include "libmcount/lookup.h"

#define WORD_BITS (8 * sizeof(uintptr_t))
/* The registers come first, on every port within this many words. */
#define SEARCHED_WORDS 16

struct sample {
	uintptr_t stack_pointer;
	jmp_buf buffer;
};

static struct {
	uintptr_t secret;
	uint8_t word;
	uint8_t rotation;
	_Atomic bool is_known;
} mangling;

__attribute__((noinline)) static uintptr_t stack_pointer_of_caller(void)
{
	__asm__ volatile("" : : : "memory"); /* or the call might be moved */
	return (uintptr_t)__builtin_dwarf_cfa();
}

/* The depth moves the stack pointer alone: the frame pointer stays where it is. */
__attribute__((noinline)) static void take_sample(int (*set_jump)(jmp_buf), size_t depth,
						  struct sample *sample)
{
	__asm__ volatile("" : "+r"(depth)); /* a constant would become part of the frame */
	*(volatile char *)__builtin_alloca(depth) = 0;
	set_jump(sample->buffer);
	sample->stack_pointer = stack_pointer_of_caller();
}

static uintptr_t unrotated(const void *jump_buffer, unsigned word, unsigned rotation)
{
	uintptr_t value = ((const uintptr_t *)jump_buffer)[word];

	return value >> rotation | value << (-rotation % WORD_BITS);
}

static uintptr_t secret_of(const struct sample *sample, unsigned word, unsigned rotation)
{
	return unrotated(sample->buffer, word, rotation) ^ sample->stack_pointer;
}

static void find_mangling(void)
{
	static struct sample samples[3];
	int (*set_jump)(jmp_buf) = lookup_in_libc("_setjmp");

	for (size_t i = 0; set_jump && i < COUNT_OF(samples); i++)
		take_sample(set_jump, 16 + 48 * i, &samples[i]);
	for (unsigned word = 0; set_jump && word < SEARCHED_WORDS; word++) {
		for (unsigned rotation = 0; rotation < WORD_BITS; rotation++) {
			uintptr_t secret = secret_of(&samples[0], word, rotation);

			if (secret != secret_of(&samples[1], word, rotation) ||
			    secret != secret_of(&samples[2], word, rotation))
				continue;
			mangling.secret = secret;
			mangling.word = (uint8_t)word;
			mangling.rotation = (uint8_t)rotation;
			mangling.is_known = true;
			return;
		}
	}
}

uintptr_t jump_target(const void *jump_buffer)
{
	static atomic_flag has_searched = ATOMIC_FLAG_INIT;

	if (!mangling.is_known && !atomic_flag_test_and_set(&has_searched))
		find_mangling();
	return mangling.is_known ?
		       unrotated(jump_buffer, mangling.word, mangling.rotation) ^ mangling.secret :
		       0;
}
