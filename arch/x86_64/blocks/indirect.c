#include "arch/x86_64/blocks/indirect.h"

#define MODRM_OPERATION_PUSH 0x30

/* Pushes the operand of an indirect branch, when %rsp is `gap` lower than the branch expects. */
static void emit_push_of_target(struct emitter *emitter, const struct x86_instruction *branch,
				uint32_t gap)
{
	const uint8_t *modrm = branch->bytes + branch->modrm_offset;
	uint8_t rex = branch->modrm_offset >= 2 && (modrm[-2] & 0xf0) == 0x40 ? modrm[-2] : 0;
	uint8_t mode = *modrm >> 6, push = (*modrm & 0xc7) | MODRM_OPERATION_PUSH;

	/* The prefixes notrack and bnd belong to the branch; the others to its operand. */
	for (const uint8_t *byte = branch->bytes; byte < modrm; byte++) {
		if (*byte != 0x3e && *byte != 0xf2)
			VEC_PUSH(&emitter->code, *byte);
	}
	if (mode != 3 && (*modrm & 7) == 4 && (modrm[1] & 7) == 4 && !(rex & 1)) {
		int32_t displacement = mode == 2 ? x86_read_i32(modrm + 2) :
				       mode	 ? (int8_t)modrm[2] :
						   0;

		emit_bytes(emitter, (uint8_t[]){ 0x80 | (push & 0x3f), modrm[1] }, 2);
		emit_u32(emitter, (uint32_t)displacement + gap);
		return;
	}
	VEC_PUSH(&emitter->code, push);
	if (branch->base == X86_BASE_RIP)
		x86_emit_displacement(emitter, x86_target(branch));
	else
		emit_bytes(emitter, modrm + 1, branch->size - branch->modrm_offset - 1U);
}

static uint32_t place_of(const struct writer *writer, const struct x86_instruction *branch)
{
	return (uint32_t)(branch->address - writer->copy->map.size.start);
}

void push_target(struct writer *writer, const struct x86_instruction *branch)
{
	uint32_t gap = (uint32_t)writer->depth;

	begin(writer, WORD);
	emit_push_of_target(writer->emitter, branch, gap);
	writer->copy->map.size.indirect_branches += writer->is_measuring;
}

/* Replaces the target on the stack by a struct blocks_way, with the landing on top. */
static void emit_lookup(struct writer *writer, const struct x86_instruction *branch)
{
	STEP(writer, "\x68", WORD); /* push $from */
	emit_u32(writer->emitter, place_of(writer, branch));
	begin(writer, 0);
	VEC_PUSH(&writer->emitter->code, OPCODE_CALL);
	x86_emit_displacement(writer->emitter, writer->shim);
}

/*
 * Finds an edge that is the first in its bucket. It takes no jump on the way, since those would
 * push the program's own out of the predictor's history.
 */
struct probe emit_probe(struct writer *writer, const struct x86_instruction *branch)
{
	const struct block_map_size *size = &writer->copy->map.size;
	struct emitter *emitter = writer->emitter;
	bool saves_flags = branch->flow == X86_FLOW_INDIRECT_JUMP ||
			   writer->copy->has_flag_takers ||
			   map_find(&writer->copy->calls_with_flags, branch->address);
	struct probe probe = { .target_offset = (3 + saves_flags) * WORD };

	STEP(writer, WIDE "\x50", WORD); /* push %rax */
	STEP(writer, WIDE "\x51", WORD); /* push %rcx */
	STEP(writer, WIDE "\x52", WORD); /* push %rdx */
	if (saves_flags) {
		emit_flags_to_rax(writer);
		STEP(writer, WIDE "\x50", WORD); /* push %rax */
	}
	STEP(writer, "\x48\x8b\x4c\x24", 0); /* mov target(%rsp),%rcx */
	VEC_PUSH(&emitter->code, probe.target_offset);
	STEP_AT(writer, "\x48\x8d\x05", size->start); /* lea code(%rip),%rax */
	STEP(writer, "\x48\x29\xc1", 0); /* sub %rax,%rcx */
	STEP(writer, "\x83\xca\xff", 0); /* or $BLOCKS_OUTSIDE,%edx */
	STEP_WITH(writer, "\x48\x81\xf9", (uint32_t)(size->end - size->start)); /* cmp $size,%rcx */
	STEP(writer, "\x0f\x43\xca", 0); /* cmovae %edx,%ecx */
	STEP_WITH(writer, "\x8d\x91",
		  blocks_bucket_base(place_of(writer, branch))); /* lea base(%rcx),%edx */
	STEP_WITH(writer, "\x81\xe2", BLOCKS_BUCKET_MASK); /* and $mask,%edx */
	STEP_AT(writer, "\x48\x8d\x05", writer->lane_address); /* lea lane(%rip),%rax */
	VEC_PUSH(&writer->lane_operands, (uint32_t)emitter->code.count);
	STEP(writer, "\x8b\x54\x10\x40", 0); /* mov buckets(%rax,%rdx),%edx */
	STEP(writer, "\x48\x01\xc2", 0); /* add %rax,%rdx */
	STEP_WITH(writer, "\x81\x7a\x08", place_of(writer, branch)); /* cmpl $from,from(%rdx) */
	probe.misses[0] = STEP_SKIP(writer, 0x75); /* jne */
	STEP(writer, "\x39\x4a\x0c", 0); /* cmp %ecx,to(%rdx) */
	probe.misses[1] = STEP_SKIP(writer, 0x75); /* jne */
	STEP(writer, "\x8b\x4a\x10", 0); /* mov copy(%rdx),%ecx */
	STEP(writer, "\x85\xc9", 0); /* test %ecx,%ecx */
	probe.misses[2] = STEP_SKIP(writer, 0x78); /* js: it has a landing */
	VEC_PUSH(&writer->locks, (uint32_t)emitter->code.count);
	STEP(writer, "\xf0\x48\xff\x02", 0); /* lock incq (%rdx) */

	size_t has_no_copy = STEP_SKIP(writer, 0xe3); /* jrcxz */

	STEP_AT(writer, "\x48\x8d\x05", writer->header_address); /* lea header(%rip),%rax */
	STEP(writer, "\x48\x01\xc8", 0); /* add %rcx,%rax */
	probe.end = emitter_here(emitter);
	probe.depth = writer->depth;
	STEP(writer, "\x48\x89\x44\x24", 0); /* mov %rax,target(%rsp) */
	VEC_PUSH(&emitter->code, probe.target_offset);
	x86_end_skip(emitter, has_no_copy);
	if (saves_flags) {
		STEP(writer, WIDE "\x58", -WORD); /* pop %rax */
		emit_flags_from_rax(writer);
	}
	STEP(writer, WIDE "\x5a", -WORD); /* pop %rdx */
	STEP(writer, WIDE "\x59", -WORD); /* pop %rcx */
	STEP(writer, WIDE "\x58", -WORD); /* pop %rax */
	return probe;
}

_Static_assert(offsetof(struct blocks_lane, buckets) == 0x40 &&
		       offsetof(struct blocks_edge, from) == 8 &&
		       offsetof(struct blocks_edge, to) == 12 &&
		       offsetof(struct blocks_edge, copy) == 16,
	       "emit_probe() spells these out");

void emit_probe_miss(struct writer *writer, const struct x86_instruction *branch,
		     const struct probe *probe)
{
	for (size_t i = 0; i < COUNT_OF(probe->misses); i++)
		x86_end_skip(writer->emitter, probe->misses[i]);
	writer->depth = probe->depth;
	STEP(writer, "\xff\x74\x24", WORD); /* push target(%rsp) */
	VEC_PUSH(&writer->emitter->code, probe->target_offset);
	emit_lookup(writer, branch);
	STEP(writer, WIDE "\x58", -WORD); /* pop %rax */
	STEP(writer, WIDE "\x58", -WORD); /* pop %rax */
	emit_jump(writer, probe->end);
	writer->depth = 0;
}

/* Only the red zone keeps the target safe from signals until the jump, so it takes its last word.
 */
void emit_indirect_jump(struct writer *writer, const struct x86_instruction *jump)
{
	STEP(writer, "\x48\x8d\x64\x24\x88", RED_ZONE - WORD); /* lea -120(%rsp),%rsp */
	push_target(writer, jump);

	struct probe probe = emit_probe(writer, jump);

	STEP(writer, "\x48\x8d\xa4\x24\x80\x00\x00\x00", -RED_ZONE); /* lea 128(%rsp),%rsp */
	STEP(writer, "\xff\x64\x24\x80", 0); /* jmp *-128(%rsp) */
	emit_probe_miss(writer, jump, &probe);
}

/* Where the function may need that word, the jump comes first and a landing pops %rsp. */
void emit_jump_to_landing(struct writer *writer, const struct x86_instruction *jump)
{
	STEP(writer, "\x48\x8d\x64\x24\x80", RED_ZONE); /* lea -128(%rsp),%rsp */
	push_target(writer, jump);
	emit_lookup(writer, jump);
	STEP(writer, WIDE "\x51", WORD); /* push %rcx */
	STEP(writer, "\x48\x8b\x4c\x24\x08", 0); /* mov 8(%rsp),%rcx */

	size_t skip_end = STEP_SKIP(writer, 0xe3); /* jrcxz */

	STEP(writer, "\x48\x8d\x8c\x24\x98\x00\x00\x00", 0); /* lea 152(%rsp),%rcx */
	STEP(writer, "\x48\x89\x4c\x24\x10", 0); /* mov %rcx,16(%rsp) */
	STEP(writer, WIDE "\x59", -WORD); /* pop %rcx */
	STEP(writer, "\x48\x8d\x64\x24\x08", -WORD); /* lea 8(%rsp),%rsp */
	STEP(writer, "\xff\x64\x24\xf8", 2 * WORD); /* jmp *-8(%rsp) */
	x86_end_skip(writer->emitter, skip_end);
	STEP(writer, WIDE "\x59", -WORD); /* pop %rcx */
	STEP(writer, "\x48\x8d\x64\x24\x08", -WORD); /* lea 8(%rsp),%rsp */
	STEP(writer, "\x8f\x04\x24", -WORD); /* pop (%rsp) */
	STEP(writer, "\x48\x8d\xa4\x24\x80\x00\x00\x00", -RED_ZONE); /* lea 128(%rsp),%rsp */
	STEP(writer, "\xff\x64\x24\x80", 0); /* jmp *-128(%rsp) */
}

/* Any instruction may turn out to be a target. The landing hides in a NOP from the one before. */
void emit_landing(struct writer *writer)
{
	STEP(writer, "\x0f\x1f\x44", RED_ZONE + WORD); /* nopl 0x5c(%rsi,%rdi) */
	STEP(writer, WIDE "\x5c", -RED_ZONE - WORD); /* pop %rsp */
}

/* Hands the pushed branch and target to the guest, and replaces them by what that gives. */
void emit_shim(struct writer *writer)
{
	struct emitter *emitter = writer->emitter;

	x86_frames_in_callee(&writer->frames, 0, false);
	EMIT(emitter, WIDE "\x55"); /* push %rbp */
	x86_frames_in_callee(&writer->frames, WORD, false);
	EMIT(emitter, "\x48\x89\xe5"); /* mov %rsp,%rbp */
	x86_frames_in_callee(&writer->frames, WORD, true);
	EMIT(emitter,
	     "\x50\x9f\x0f\x90\xc0\x50" /* push %rax; lahf; seto %al; push %rax */
	     "\x51\x52\x56\x57\x41\x50\x41\x51\x41\x52\x41\x53" /* push rcx rdx rsi rdi r8-r11 */
	     "\x48\x83\xe4\xf0" /* and $-16,%rsp */
	     "\x8b\x75\x10\x48\x8b\x55\x18" /* mov 16(%rbp),%esi; mov 24(%rbp),%rdx */
	     "\x48\x8d\x3d"); /* lea header(%rip),%rdi */
	x86_emit_displacement(emitter, writer->header_address);
	EMIT(emitter, "\xff\x15"); /* call *entry_point(%rip) */
	x86_emit_displacement(emitter, emitter_entry_point(emitter, PLAN_FOLLOW));
	EMIT(emitter,
	     "\x48\x89\x45\x18\x48\x89\x55\x10" /* mov %rax,24(%rbp); mov %rdx,16(%rbp) */
	     "\x48\x8d\x65\xb0" /* lea -80(%rbp),%rsp */
	     "\x41\x5b\x41\x5a\x41\x59\x41\x58\x5f\x5e\x5a\x59" /* pop r11-r8 rdi rsi rdx rcx */
	     "\x58\x04\x7f\x9e\x58" WIDE
	     "\x5d"); /* pop %rax; add $127,%al; sahf; pop %rax; pop %rbp */
	x86_frames_in_callee(&writer->frames, 0, false);
	EMIT(emitter, "\xc3\xcc"); /* ret */
}
