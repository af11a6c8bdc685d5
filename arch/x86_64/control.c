/* Control flow of x86-64 instructions, and the jump tables that gcc and clang emit. */
#include "arch/control_port.h"

#include "arch/x86_64/reader.h"
#include "utils/base/by_address.h"

#define NOTRACK_PREFIX 0x3e
#define OPCODE_LEA 0x8d
#define LONGEST_MEMO_KEY 7 /* bytes; the eighth holds their number */

#if CS_API_MAJOR < 5
#define X86_INS_UD1 X86_INS_UD2B
#endif

static enum control control_of(const cs_insn *decoded)
{
	switch (decoded->id) {
	case X86_INS_CALL:
	case X86_INS_LCALL:
		return CONTROL_CALL;
	case X86_INS_RET:
	case X86_INS_RETF:
	case X86_INS_RETFQ:
	case X86_INS_IRETQ:
		return CONTROL_RETURN;
	case X86_INS_UD2:
	case X86_INS_UD1:
	case X86_INS_HLT:
		return CONTROL_TRAP;
	case X86_INS_LOOP:
	case X86_INS_LOOPE:
	case X86_INS_LOOPNE:
	case X86_INS_XBEGIN:
		return CONTROL_JUMP;
	default:
		return memchr(decoded->detail->groups, X86_GRP_JUMP,
			      decoded->detail->groups_count) ?
			       CONTROL_JUMP :
			       CONTROL_NEXT;
	}
}

/* Only a program linked at a fixed place has absolute addresses in its code. */
static bool is_absolute_address(const struct elf_file *file, int64_t value)
{
	return file->type == ET_EXEC && (uint64_t)value >= file->start &&
	       (uint64_t)value <= file->end;
}

static uint64_t reference_of(const struct elf_file *file, const cs_insn *decoded,
			     const cs_x86_op *operand)
{
	if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
		return decoded->address + decoded->size + (uint64_t)operand->mem.disp;
	if (operand->type == X86_OP_MEM && is_absolute_address(file, operand->mem.disp))
		return (uint64_t)operand->mem.disp;
	if (operand->type == X86_OP_IMM && is_absolute_address(file, operand->imm))
		return (uint64_t)operand->imm;
	return 0;
}

/* Position-independent code loads an offset with "movslq (table,index,4)" shortly before. */
static bool loads_table_entry(const cs_insn *decoded)
{
	const cs_x86_op *source = &decoded->detail->x86.operands[1];

	return decoded->id == X86_INS_MOVSXD && source->type == X86_OP_MEM &&
	       source->mem.scale == 4 && !source->mem.disp;
}

static bool is_table_jump(const struct control_state *state, const cs_insn *decoded)
{
	const cs_x86_op *operand = &decoded->detail->x86.operands[0];

	return decoded->bytes[0] == NOTRACK_PREFIX ||
	       (operand->type == X86_OP_REG && state->expects_table_jump);
}

static void describe_operands(const struct elf_file *file, const cs_insn *decoded,
			      struct control_instruction *out)
{
	const cs_x86 *x86 = &decoded->detail->x86;
	uint8_t shape[sizeof(decoded->bytes)];

	memcpy(shape, decoded->bytes, decoded->size);
	for (unsigned i = 0; i < x86->op_count; i++) {
		const cs_x86_op *operand = &x86->operands[i];
		uint64_t reference = reference_of(file, decoded, operand);

		if (!reference)
			continue;
		out->reference = reference;

		int32_t encoded =
			(int32_t)(operand->type == X86_OP_MEM ? operand->mem.disp : operand->imm);
		uint8_t *field = memmem(shape, decoded->size, &encoded, sizeof(encoded));

		if (field)
			memset(field, 0, sizeof(encoded));
	}
	out->shape = control_shape(shape, decoded->size);
}

/*
 * capstone takes thousands of instructions for each one, and most recur. So those that name no
 * address are remembered by their bytes, and direct branches by the bytes before the displacement.
 */
struct remembered {
	uint32_t shape;
	uint8_t size;
	uint8_t control;
	bool is_conditional : 1;
	bool is_padding : 1;
	bool loads_table_entry : 1;
};

_Static_assert(sizeof(struct remembered) == sizeof(uint64_t), "it is a map's value");

static uint64_t memo_key(const uint8_t *bytes, size_t length)
{
	uint64_t key = 0;

	memcpy(&key, bytes, length);
	return key << 8 | length;
}

static void remember(struct control_state *state, const cs_insn *decoded,
		     const struct control_instruction *out)
{
	struct remembered known = {
		out->shape,	     out->size,	      out->control,
		out->is_conditional, out->is_padding, loads_table_entry(decoded)
	};
	size_t length = out->size;

	if (out->target && out->size == SHORT_JUMP_SIZE)
		length -= sizeof(int8_t);
	else if (out->target &&
		 (decoded->bytes[0] == 0x0f || (decoded->bytes[0] | 1) == OPCODE_JUMP))
		length -= sizeof(int32_t);
	else if (out->control != CONTROL_NEXT || out->reference || length > LONGEST_MEMO_KEY)
		return;
	memcpy(map_at(state->memo, memo_key(decoded->bytes, length)), &known, sizeof(known));
}

static bool recall(struct control_state *state, const uint8_t *bytes, size_t size,
		   struct control_instruction *out)
{
	const uint64_t *found = NULL;
	struct remembered known;

	for (size_t length = 1; !found && length <= MIN(size, LONGEST_MEMO_KEY); length++)
		found = map_find(state->memo, memo_key(bytes, length));
	if (!found)
		return false;
	memcpy(&known, found, sizeof(known));
	if (known.size > size)
		return false;
	out->shape = known.shape;
	out->size = known.size;
	out->control = known.control;
	out->is_conditional = known.is_conditional;
	out->is_padding = known.is_padding;
	if (known.control != CONTROL_NEXT)
		out->target =
			out->address + known.size +
			(uint64_t)(known.size == SHORT_JUMP_SIZE ?
					   (int8_t)bytes[1] :
					   x86_read_i32(bytes + known.size - sizeof(int32_t)));
	state->expects_table_jump = known.control == CONTROL_NEXT &&
				    (state->expects_table_jump || known.loads_table_entry);
	return true;
}

static bool describe(struct control_state *state, const uint8_t *bytes, size_t size,
		     struct control_instruction *out)
{
	if (recall(state, bytes, size, out))
		return true;

	const cs_insn *decoded = control_disassemble(state, bytes, size, out);

	if (!decoded)
		return false;

	const cs_x86 *x86 = &decoded->detail->x86;

	out->control = control_of(decoded);
	out->is_padding = decoded->id == X86_INS_NOP;
	if (out->control == CONTROL_CALL || out->control == CONTROL_JUMP) {
		out->is_indirect = x86->operands[0].type != X86_OP_IMM;
		out->is_conditional = out->control == CONTROL_JUMP && decoded->id != X86_INS_JMP &&
				      decoded->id != X86_INS_LJMP;
		out->is_table_jump = out->control == CONTROL_JUMP && out->is_indirect &&
				     is_table_jump(state, decoded);
	}
	state->expects_table_jump = out->control == CONTROL_NEXT &&
				    (state->expects_table_jump || loads_table_entry(decoded));
	if (!out->is_indirect && (out->control == CONTROL_CALL || out->control == CONTROL_JUMP)) {
		out->target = (uint64_t)x86->operands[0].imm;
		out->shape = decoded->id;
	} else {
		describe_operands(state->module->file, decoded, out);
	}
	remember(state, decoded, out);
	return true;
}

static bool read_entry(const struct elf_file *file, const struct jump_table *table,
		       uint64_t *target)
{
	uint64_t address = table->address + (uint64_t)table->count * table->entry_size;
	const uint8_t *bytes = elf_file_bytes(file, address, table->entry_size);
	int32_t offset;

	if (!bytes)
		return false;
	if (table->entry_size == sizeof(*target)) {
		memcpy(target, bytes, sizeof(*target));
		return true;
	}
	memcpy(&offset, bytes, sizeof(offset));
	*target = table->address + (uint64_t)(int64_t)offset;
	return true;
}

static bool is_in_cold_part(const struct module_code *module, uint64_t target)
{
	const struct elf_function *function = elf_symbols_at(module->symbols, target);

	return function && elf_name_is_fragment(function->name);
}

/* A table has no stated length: it runs for as long as its entries make sense, up to `limit`. */
static bool read_table(const struct module_code *module,
		       const control_instruction_vec *instructions, uint64_t limit,
		       struct jump_table *table, u64_vec *targets)
{
	uint64_t end = VEC_LAST(instructions).address + VEC_LAST(instructions).size;
	size_t first_target = targets->count;
	uint64_t target;

	for (; table->address + (uint64_t)table->count * table->entry_size < limit &&
	       read_entry(module->file, table, &target);
	     table->count++) {
		bool is_inside = target >= instructions->items[0].address && target < end;

		if (is_inside ? target != instructions->items[0].address &&
					control_instruction_at(instructions, target) :
				is_in_cold_part(module, target))
			VEC_PUSH(targets, target);
		else if (target != end) /* where an unreachable case points */
			break;
	}
	return targets->count > first_target;
}

/*
 * The offsets of the next function's table can pass for this one's, so a table ends at any address
 * that the module forms by "lea table(%rip)". The last one is UINT64_MAX.
 */
static void find_table_ends(const struct elf_file *file, u64_vec *ends)
{
	struct x86_byte_scan scan = { .file = file, .value = OPCODE_LEA };

	while (x86_byte_scan_next(&scan)) {
		const uint8_t *lea = (scan.bytes[1] & 0xc7) == 5 ?
					     elf_file_code(file, scan.address - 1, 7) :
					     NULL;

		if (lea && (lea[0] & 0xfb) == 0x48)
			VEC_PUSH(ends, x86_follow(scan.address + 2, lea + 3));
	}
	VEC_PUSH(ends, UINT64_MAX);
	SORT_BY_ADDRESS(ends);
}

static void find_tables(const struct module_code *module, u64_vec *ends,
			const control_instruction_vec *instructions, jump_table_vec *tables,
			u64_vec *targets)
{
	AUTO_VEC u64_vec references = { 0 };
	bool has_indirect_jump = false;

	VEC_FOR_EACH (instruction, instructions) {
		has_indirect_jump |=
			instruction->control == CONTROL_JUMP && instruction->is_indirect;
		if (instruction->reference)
			VEC_PUSH(&references, instruction->reference);
	}
	if (!has_indirect_jump)
		return;
	if (!ends->count)
		find_table_ends(module->file, ends);
	SORT_BY_ADDRESS(&references);
	for (size_t i = 0; i < references.count; i++) {
		uint64_t limit = i + 1 < references.count ? references.items[i + 1] : UINT64_MAX;
		struct jump_table offsets = { references.items[i], .entry_size = 4 };
		struct jump_table addresses = { references.items[i], .entry_size = 8 };

		limit = MIN(
			limit,
			ends->items[COUNT_UP_TO(ends, MIN(references.items[i], UINT64_MAX - 1))]);
		if (read_table(module, instructions, limit, &offsets, targets))
			VEC_PUSH(tables, offsets);
		else if (read_table(module, instructions, limit, &addresses, targets))
			VEC_PUSH(tables, addresses);
	}
}

const struct control_ops x86_64_control = {
	.capstone_arch = CS_ARCH_X86,
	.capstone_mode = CS_MODE_64,
	.alignment = 1,
	.describe = describe,
	.find_tables = find_tables,
};
