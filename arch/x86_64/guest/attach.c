/* What libmcount/attach/ needs from x86-64. */
#include <cpuid.h>

#include "libmcount/attach/port.h"

enum {
	OPCODE_PUSH_RSP = 0x54,
	OPCODE_NOP = 0x90,
	OPCODE_RETURN = 0xc3,
	OPCODE_JUMP = 0xe9,
	OPCODE_SHORT_JUMP = 0xeb,
};

#define ENDBR "\xf3\x0f\x1e\xfa"
#define ENDBR_SIZE 4
#define JUMP_SIZE 5
#define STEP_LIMIT 128
/* How thunks.c starts a thunk that catches a slide. The jump leads to the slide's own thunk. */
#define SLIDE_CHECK "\x3e\x50\x48\x8d\x44\x24\x10\x48\x39\x44\x24\x08\x3e\x58\x75\x06\x5c\xe9"
#define SLIDE_CHECK_JUMP (sizeof(SLIDE_CHECK) - 2)
/* movabs $target,%rax; jmp *%rax */
#define LOAD_SIZE 10
/* x87, SSE, AVX, AVX-512 and APX, which all lie in the first page of the area. */
#define VECTOR_STATES 0x800e7

static bool starts_with(uintptr_t code, const char *bytes, size_t size)
{
	return !memcmp((const void *)code, bytes, size);
}

static uintptr_t target_of_jump(uintptr_t jump)
{
	int32_t distance;

	memcpy(&distance, (const void *)(jump + 1), sizeof(distance));
	return jump + JUMP_SIZE + (uintptr_t)(intptr_t)distance;
}

/*
 * An island or a slide lies where the original has no instruction, so the thread is taken on to
 * where it leads. Nothing is written to its stack: a slide that has yet to push is not made.
 */
uintptr_t place_outside_patches(const struct module *module, uintptr_t pc)
{
	uintptr_t at = pc;
	size_t slides = 0;

	for (int i = 0; i < STEP_LIMIT && module_has_code_at(module, at); i++) {
		const int8_t *code = (const int8_t *)at;
		uint8_t opcode = (uint8_t)*code;

		if (opcode == OPCODE_JUMP && module_has_code_at(module, at + JUMP_SIZE - 1))
			at = target_of_jump(at);
		else if (opcode == OPCODE_SHORT_JUMP && module_has_code_at(module, at + 1))
			at += 2 + (uintptr_t)(intptr_t)code[1];
		else if (opcode == OPCODE_PUSH_RSP || opcode == OPCODE_NOP)
			at++, slides += opcode == OPCODE_PUSH_RSP;
		else if (module_has_code_at(module, at + ENDBR_SIZE - 1) &&
			 starts_with(at, ENDBR, ENDBR_SIZE))
			at += ENDBR_SIZE;
		else
			return pc;
	}
	if (at - module->thunks >= module->area + module->area_size - module->thunks)
		return pc;
	for (; slides && starts_with(at, SLIDE_CHECK, sizeof(SLIDE_CHECK) - 1); slides--)
		at = target_of_jump(at + SLIDE_CHECK_JUMP);
	return slides ? pc : at;
}

void machine_leave_patches(const struct module *module, uintptr_t *pc)
{
	*pc = place_outside_patches(module, *pc);
}

static size_t landing_size(uintptr_t function)
{
	return starts_with(function, ENDBR, ENDBR_SIZE) ? ENDBR_SIZE : 0;
}

static bool is_padding(const uint8_t *code, size_t size)
{
	static const uint8_t parts_of_nops[] = { 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0x80,
						 0x44, 0x40, 0x00, 0x90, 0xcc };
	size_t matches = 0;

	for (size_t i = 0; i < size * sizeof(parts_of_nops); i++)
		matches +=
			code[i / sizeof(parts_of_nops)] == parts_of_nops[i % sizeof(parts_of_nops)];
	return matches == size;
}

bool machine_hook_loader(uintptr_t function, uint8_t *code, uintptr_t island, uint8_t *island_code)
{
	uintptr_t target = (uintptr_t)machine_on_loader_change;
	size_t at = landing_size(function);

	(void)island, (void)island_code;
	if (code[at] != OPCODE_RETURN ||
	    !is_padding(code + at + 1, MACHINE_LOADER_HOOK_SIZE - at - 1))
		return false;
	memcpy(code + at, (uint8_t[]){ 0x48, 0xb8 }, 2); /* movabs $target,%rax */
	memcpy(code + at + 2, &target, sizeof(target));
	memcpy(code + at + LOAD_SIZE, (uint8_t[]){ 0xff, 0xe0 }, 2); /* jmp *%rax */
	return true;
}

uintptr_t machine_leave_loader_hook(uintptr_t function, uintptr_t pc)
{
	return pc == function + landing_size(function) + LOAD_SIZE ? pc - LOAD_SIZE : pc;
}

long machine_call_keeping_vectors(long (*function)(void))
{
	static struct {
		_Alignas(64) char bytes[4096];
	} area;
	unsigned a, b, features, d;

	__cpuid(1, a, b, features, d);
	if (features & bit_OSXSAVE)
		__asm__ volatile("xsave64 %0" : "+m"(area) : "a"(VECTOR_STATES), "d"(0));
	else
		__asm__ volatile("fxsave64 %0" : "+m"(area));
	long result = function();

	if (features & bit_OSXSAVE)
		__asm__ volatile("xrstor64 %0"
				 :
				 : "m"(area), "a"(VECTOR_STATES), "d"(0)
				 : "memory");
	else
		__asm__ volatile("fxrstor64 %0" : : "m"(area) : "memory");
	return result;
}

const void *machine_own_unwind_table(void)
{
	extern HIDDEN const char table[] __asm__("__GNU_EH_FRAME_HDR");

	return table;
}
