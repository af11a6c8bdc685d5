#include "arch/x86_64/epilogues.h"

#include "arch/x86_64/relocate.h"

#define NO_REGISTER 0 /* %rax is never one */

/* What an instruction of an epilogue does to the frame. */
struct step {
	int32_t released; /* bytes; negative if it is no such instruction */
	uint8_t restored; /* the DWARF number of a callee-saved register */
};

static struct step pop_of(unsigned number)
{
	static const uint8_t saved[16] = { [3] = 3, [5] = DWARF_RBP, [12] = 12, 13, 14, 15 };

	return (struct step){ number == 4 ? -1 : WORD, saved[number] };
}

static struct step step_of(const struct x86_instruction *instruction)
{
	const uint8_t *bytes = instruction->bytes, *last = bytes + instruction->size - 1;
	bool has_rex = (*bytes & 0xf0) == 0x40;

	if ((*last & 0xf8) == 0x58 &&
	    (instruction->size == 1 || (instruction->size == 2 && *bytes == 0x41)))
		return pop_of((*last & 7U) | (has_rex ? 8 : 0));
	if (instruction->size == 4 && !memcmp(bytes, "\x48\x83\xc4", 3) && *last % WORD == 0)
		return (struct step){ (int8_t)*last, NO_REGISTER }; /* add $n,%rsp */
	/* mov or xor from a register into %rax, or mov $n,%al */
	bool sets_result = instruction->size == 2 + has_rex && (has_rex ? !(*bytes & 1) : true) &&
			   (last[-1] == 0xb0 ||
			    ((last[-1] == 0x89 || last[-1] == 0x31) && (*last & 0xc7) == 0xc0));

	return (struct step){ sets_result ? 0 : -1, NO_REGISTER };
}

bool x86_is_plain_epilogue(struct x86_skimmer *skimmer, const struct window *window)
{
	uint64_t end = window->address + window->size;
	struct x86_instruction instruction;
	uint32_t restored = 0;

	for (uint64_t at = window->address; at < end && x86_skim(skimmer, at, &instruction);
	     at = x86_end(&instruction)) {
		struct step step = step_of(&instruction);
		uint32_t bit = step.restored == NO_REGISTER ? 0 : 1U << step.restored;

		if (x86_end(&instruction) == end)
			return instruction.size == 1 && x86_is_return(&instruction);
		if (step.released < 0 || (restored & bit))
			break;
		restored |= bit;
	}
	return false;
}

/* It stands for no one function, so its unwind rules follow from its own instructions. */
void x86_emit_epilogue(struct thunk_frames *frames, struct x86_skimmer *skimmer,
		       const struct window *window, enum plan_entry_point entry_point)
{
	struct emitter *emitter = frames->emitter;
	uint64_t end = window->address + window->size;
	struct x86_instruction instruction;
	AUTO_VEC VEC(struct x86_instruction) body = { 0 };
	int32_t depth = 0, below = 0;

	for (uint64_t at = window->address;
	     x86_skim(skimmer, at, &instruction) && x86_end(&instruction) < end;
	     at = x86_end(&instruction)) {
		VEC_PUSH(&body, instruction);
		depth += step_of(&instruction).released;
	}
	x86_frames_pause(frames, true);
	x86_frames_in_callee(frames, depth, false);
	VEC_FOR_EACH (each, &body) {
		if (step_of(each).restored != NO_REGISTER)
			x86_frames_save(frames, step_of(each).restored, depth - below);
		below += step_of(each).released;
	}
	VEC_FOR_EACH (each, &body) {
		emit_bytes(emitter, each->bytes, each->size);
		depth -= step_of(each).released;
		x86_frames_release(frames, depth, step_of(each).restored);
	}
	EMIT(emitter, "\xff\x25"); /* jmp *pointer(%rip) */
	x86_emit_displacement(emitter, emitter_entry_point(emitter, entry_point));
	x86_frames_pause(frames, true);
}
