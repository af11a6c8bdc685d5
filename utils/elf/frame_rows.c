/* Runs a frame's DWARF instructions, following only the CFA and the return address. */
#include "utils/elf/frames.h"

#include <dwarf.h>

#include "utils/base/by_address.h"
#include "utils/base/bytes.h"

#define PRIMARY_OPCODE 0xc0
#define PRIMARY_OPERAND 0x3f
#define MAX_REMEMBERED 8

struct interpreter {
	const struct elf_common_frame *common;
	elf_frame_row_vec *rows; /* or NULL */
	uint64_t last_address; /* of interest */
	struct cursor cursor;
	struct elf_frame_row row;
	struct elf_frame_row initial;
	struct elf_frame_row remembered[MAX_REMEMBERED];
	size_t remembered_count;
};

static void advance(struct interpreter *state, uint64_t steps)
{
	uint64_t address = state->row.address + steps * state->common->code_alignment;

	if (address <= state->row.address)
		return;
	if (address > state->last_address) {
		state->cursor.at += cursor_left(&state->cursor);
		return;
	}
	if (state->rows)
		VEC_PUSH(state->rows, state->row);
	state->row.address = address;
}

static int32_t scaled(const struct interpreter *state, uint64_t factor)
{
	return (int32_t)(factor * (uint64_t)state->common->data_alignment);
}

static void set_rule(struct interpreter *state, uint64_t column, enum elf_return_rule rule,
		     int32_t offset)
{
	if (column == state->common->return_register) {
		state->row.return_rule = rule;
		state->row.return_offset = offset;
	}
}

static void restore_rule(struct interpreter *state, uint64_t column)
{
	set_rule(state, column, state->initial.return_rule, state->initial.return_offset);
}

static void set_cfa_register(struct interpreter *state)
{
	uint64_t number = cursor_uleb(&state->cursor);

	state->row.cfa_rule = number <= UINT8_MAX ? CFA_REGISTER : CFA_UNKNOWN;
	state->row.cfa_register = (uint8_t)number;
}

static struct cursor read_expression(struct interpreter *state)
{
	uint64_t size = cursor_uleb(&state->cursor);
	const uint8_t *bytes = cursor_bytes(&state->cursor, size);

	return cursor_of(bytes, bytes ? size : 0);
}

/* gcc describes a realigned frame as `breg N, offset; deref`. */
static void set_cfa_expression(struct interpreter *state)
{
	struct cursor expression = read_expression(state);
	uint64_t number = cursor_fixed(&expression, 1) - DW_OP_breg0;

	state->row.cfa_register = (uint8_t)number;
	state->row.cfa_offset = (int32_t)cursor_sleb(&expression);

	bool is_known = number <= DW_OP_breg31 - DW_OP_breg0 &&
			cursor_fixed(&expression, 1) == DW_OP_deref && !cursor_left(&expression);

	state->row.cfa_rule = is_known ? CFA_INDIRECT : CFA_UNKNOWN;
}

/* The instructions whose first operand is a register. */
static void run_register_rule(struct interpreter *state, uint8_t opcode)
{
	struct cursor *cursor = &state->cursor;
	uint64_t column = cursor_uleb(cursor);

	switch (opcode) {
	case DW_CFA_offset_extended:
		set_rule(state, column, RETURN_SAVED, scaled(state, cursor_uleb(cursor)));
		return;
	case DW_CFA_offset_extended_sf:
		set_rule(state, column, RETURN_SAVED, scaled(state, (uint64_t)cursor_sleb(cursor)));
		return;
	case DW_CFA_restore_extended:
		restore_rule(state, column);
		return;
	case DW_CFA_same_value:
		set_rule(state, column, RETURN_IN_REGISTER, 0);
		return;
	case DW_CFA_undefined:
		break;
	case DW_CFA_register:
	case DW_CFA_val_offset:
		cursor_uleb(cursor);
		break;
	case DW_CFA_val_offset_sf:
		cursor_sleb(cursor);
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		read_expression(state);
		break;
	default:
		cursor->failed = true;
	}
	set_rule(state, column, RETURN_UNKNOWN, 0);
}

static void restore_state(struct interpreter *state)
{
	uint64_t address = state->row.address;

	if (state->remembered_count == 0) {
		state->cursor.failed = true;
		return;
	}
	state->row = state->remembered[--state->remembered_count];
	state->row.address = address;
}

static void run_extended(struct interpreter *state, uint8_t opcode)
{
	struct cursor *cursor = &state->cursor;

	switch (opcode) {
	case DW_CFA_nop:
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance(state, cursor_fixed(cursor, 1U << (opcode - DW_CFA_advance_loc1)));
		break;
	case DW_CFA_def_cfa:
		set_cfa_register(state);
		state->row.cfa_offset = (int32_t)cursor_uleb(cursor);
		break;
	case DW_CFA_def_cfa_sf:
		set_cfa_register(state);
		state->row.cfa_offset = scaled(state, (uint64_t)cursor_sleb(cursor));
		break;
	case DW_CFA_def_cfa_register:
		set_cfa_register(state);
		break;
	case DW_CFA_def_cfa_offset:
		state->row.cfa_offset = (int32_t)cursor_uleb(cursor);
		break;
	case DW_CFA_def_cfa_offset_sf:
		state->row.cfa_offset = scaled(state, (uint64_t)cursor_sleb(cursor));
		break;
	case DW_CFA_def_cfa_expression:
		set_cfa_expression(state);
		break;
	case DW_CFA_remember_state:
		if (state->remembered_count == MAX_REMEMBERED)
			cursor->failed = true;
		else
			state->remembered[state->remembered_count++] = state->row;
		break;
	case DW_CFA_restore_state:
		restore_state(state);
		break;
	case DW_CFA_AARCH64_negate_ra_state:
		state->row.return_is_signed = !state->row.return_is_signed;
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb(cursor);
		break;
	default:
		run_register_rule(state, opcode);
	}
}

static bool run(struct interpreter *state, const uint8_t *instructions, size_t size)
{
	state->cursor = cursor_of(instructions, size);
	while (!state->cursor.failed && cursor_left(&state->cursor)) {
		uint8_t opcode = *state->cursor.at++;
		uint8_t operand = opcode & PRIMARY_OPERAND;

		if ((opcode & PRIMARY_OPCODE) == DW_CFA_advance_loc)
			advance(state, operand);
		else if ((opcode & PRIMARY_OPCODE) == DW_CFA_offset)
			set_rule(state, operand, RETURN_SAVED,
				 scaled(state, cursor_uleb(&state->cursor)));
		else if ((opcode & PRIMARY_OPCODE) == DW_CFA_restore)
			restore_rule(state, operand);
		else
			run_extended(state, opcode);
	}
	return !state->cursor.failed;
}

static struct elf_frame_row run_frame(const struct elf_frames *frames,
				      const struct elf_frame *frame, uint64_t last_address,
				      elf_frame_row_vec *rows)
{
	const struct elf_common_frame *common = &frames->commons.items[frame->common];
	struct interpreter state = { .common = common,
				     .rows = rows,
				     .last_address = last_address,
				     .row.address = frame->address };
	bool is_sound = run(&state, common->instructions, common->instructions_size);

	state.initial = state.row;
	if (!is_sound || !run(&state, frame->instructions, frame->instructions_size)) {
		state.row.cfa_rule = CFA_UNKNOWN;
		state.row.return_rule = RETURN_UNKNOWN;
	}
	return state.row;
}

void elf_frame_rows(const struct elf_frames *frames, const struct elf_frame *frame,
		    elf_frame_row_vec *rows)
{
	rows->count = 0;
	VEC_PUSH(rows, run_frame(frames, frame, UINT64_MAX, rows));
}

struct elf_frame_row elf_frame_row_of(const struct elf_frames *frames,
				      const struct elf_frame *frame, uint64_t address)
{
	return run_frame(frames, frame, address, NULL);
}

const struct elf_frame_row *elf_frame_row_at(const elf_frame_row_vec *rows, uint64_t address)
{
	const struct elf_frame_row *row = LAST_UP_TO(rows, address);

	return row ? row : rows->items;
}
