#include "arch/x86_64/blocks/writer.h"

void emit_jump(struct writer *writer, uint64_t target)
{
	begin(writer, 0);
	x86_emit_jump(writer->emitter, target);
}

uint64_t address_in_copy(const struct writer *writer, uint64_t address)
{
	const struct block_copy *copy = writer->copy;

	if (writer->is_measuring || !block_map_spans(&copy->map, address))
		return address;

	uint32_t place = (uint32_t)(address - copy->map.size.start);
	const uint32_t *index = &copy->run_index.items[place / RUN_INDEX_STRETCH];
	uint32_t offset = blocks_translate(
		blocks_run_at(copy->runs.items + index[0], index[1] - index[0] + 1, place), place);

	return offset ? writer->header_address + offset : address;
}

void emit_addition(struct writer *writer, uint8_t modrm)
{
	struct emitter *emitter = writer->emitter;

	VEC_PUSH(&writer->locks, (uint32_t)emitter->code.count);
	STEP(writer, "\xf0\x48\xff", 0); /* lock incq counter(%rip) */
	VEC_PUSH(&emitter->code, modrm);
	x86_emit_displacement(emitter, writer->lane_address + sizeof(struct blocks_lane) +
					       writer->next_counter * sizeof(uint64_t));
	VEC_PUSH(&writer->lane_operands, (uint32_t)emitter->code.count);
}

void emit_increment(struct writer *writer, enum branch_kind kind,
		    const struct x86_instruction *from, uint64_t to)
{
	if (writer->listing)
		VEC_PUSH(writer->listing,
			 { to, from ? from->address : 0, 0, kind, from ? from->size : 0, false });
	emit_addition(writer, MODRM_INCREMENT);
	writer->next_counter++;
}

void emit_flags_to_rax(struct writer *writer)
{
	STEP(writer, WIDE "\x9f", 0); /* lahf */
	STEP(writer, "\x0f\x90\xc0", 0); /* seto %al */
}

void emit_flags_from_rax(struct writer *writer)
{
	STEP(writer, "\x04\x7f", 0); /* add $127,%al */
	STEP(writer, WIDE "\x9e", 0); /* sahf */
}

void emit_check(struct writer *writer)
{
	begin(writer, 0);
	VEC_PUSH(&writer->checks, (uint32_t)writer->emitter->code.count);
	emit_bytes(writer->emitter, x86_nop(JUMP_SIZE), JUMP_SIZE);
}

/* Finding out is much of the work, so it is done only while measuring. */
static bool flags_are_live(const struct writer *writer, uint64_t address)
{
	struct block_copy *copy = writer->copy;

	if (writer->is_measuring) {
		VEC_RESIZE(&copy->saves_flags, writer->next_counter + 1);
		VEC_LAST(&copy->saves_flags) = x86_flags_are_live(copy->sweeper, address);
	}
	return copy->saves_flags.items[writer->next_counter];
}

void emit_count_at(struct writer *writer, enum branch_kind kind, const struct x86_instruction *from,
		   uint64_t to, bool is_entrance)
{
	bool saves_flags = kind == BRANCH_CALL ? from && map_find(&writer->copy->calls_with_flags,
								  from->address) :
						 flags_are_live(writer, to);
	bool spares_red_zone = saves_flags || (is_entrance && kind == BRANCH_INFLOW);

	if (spares_red_zone)
		STEP(writer, "\x48\x8d\x64\x24\x80", RED_ZONE); /* lea -128(%rsp),%rsp */
	if (saves_flags) {
		STEP(writer, WIDE "\x50", WORD); /* push %rax */
		emit_flags_to_rax(writer);
	}
	if (is_entrance)
		emit_check(writer);
	emit_increment(writer, kind, from, to);
	if (saves_flags) {
		emit_flags_from_rax(writer);
		STEP(writer, WIDE "\x58", -WORD); /* pop %rax */
	}
	if (spares_red_zone)
		STEP(writer, "\x48\x8d\xa4\x24\x80\x00\x00\x00",
		     -RED_ZONE); /* lea 128(%rsp),%rsp */
}

void emit_count(struct writer *writer, enum branch_kind kind, const struct x86_instruction *from,
		uint64_t to)
{
	emit_count_at(writer, kind, from, to, false);
}

void emit_counted_jump(struct writer *writer, enum branch_kind kind,
		       const struct x86_instruction *from, uint64_t to)
{
	emit_count(writer, kind, from, to);
	emit_jump(writer, address_in_copy(writer, to));
}

void patch_springboard(struct writer *writer, uint64_t address)
{
	const uint64_t *island = map_find(&writer->copy->islands, address);

	x86_patch_jump(writer->emitter, address, island ? *island : 0,
		       emitter_here(writer->emitter));
}
