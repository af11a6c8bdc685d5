/* Reads the way from moved code to the original, and back, off the rows of thunk_frames.c. */
#include "libmcount/patching/moved_fault.h"

#include <dwarf.h>
#include <ucontext.h>

#include "libmcount/patching/blocks.h"
#include "libmcount/patching/modules.h"
#include "libmcount/patching/unwind_tables.h"
#include "libmcount/signals/signal_masks.h"

#define FORWARDER_DEPTH 256

#define CFA_OPERAND_BITS 0x3f

typedef void fault_handler(int number, siginfo_t *info, void *context);

struct row {
	const uint8_t *rules, *end_of_rules; /* those of the rows after it */
	uintptr_t start, end;
	intptr_t distance; /* to the original; 0 if it stands for none */
	intptr_t depth;
};

/* In forward.S. The kernel passes all three arguments even without SA_SIGINFO. */
HIDDEN fault_handler machine_on_fault;
fault_handler *forward_machine_on_fault(int number, siginfo_t *info, void *context);

static fault_handler *handlers[NSIG];
static bool has_added_info[NSIG];

static intptr_t take_number(const uint8_t **at)
{
	uintptr_t number = 0;
	unsigned shift = 0;

	do {
		number |= (uintptr_t)(**at & 0x7f) << shift;
		shift += 7;
	} while (*(*at)++ & 0x80);
	return (intptr_t)(number << (64 - shift)) >> (64 - shift);
}

/* The last row has no end. */
static bool next_row(struct row *row)
{
	uint32_t step = 0;

	row->start = row->end;
	while (!step && row->rules < row->end_of_rules) {
		uint8_t operation = *row->rules++;

		if (operation == DW_CFA_def_cfa) {
			row->rules++;
			row->depth = take_number(&row->rules);
		} else if (operation == DW_CFA_val_expression) {
			row->rules += 3;
			row->distance = take_number(&row->rules) - 1;
		} else if (operation == DW_CFA_def_cfa_expression) {
			row->rules += 1 + *row->rules;
		} else if (operation & DW_CFA_offset) {
			row->rules +=
				!(operation & DW_CFA_advance_loc); /* with both, it restores */
			row->distance = 0;
		} else if (operation == DW_CFA_advance_loc4) {
			memcpy(&step, row->rules, sizeof(step));
			row->rules += sizeof(step);
		} else if (operation & DW_CFA_advance_loc) {
			step = operation & CFA_OPERAND_BITS;
		}
	}
	row->end = step ? row->start + step : UINTPTR_MAX;
	return row->start != UINTPTR_MAX;
}

/* Stands before the first row of the FDE for that code of an area, or has none to give. */
static struct row rows_around(uintptr_t code)
{
	const struct module *module = modules_with_thunk(code);
	const struct unwind_frame *frame = module && module->unwind_table ?
						   unwind_tables_find(module->unwind_table, code) :
						   NULL;

	if (!frame)
		return (struct row){ .end = UINTPTR_MAX };
	return (struct row){ (const uint8_t *)(frame + 1) + 1,
			     (const uint8_t *)&frame->common + frame->size,
			     .end = (uintptr_t)&frame->code + (uintptr_t)(intptr_t)frame->code };
}

static struct row row_at(uintptr_t code)
{
	struct row row = rows_around(code);

	while (next_row(&row) && row.end <= code)
		;
	return row;
}

/* In a thunk each instruction starts a row. Those inside a call lead back, and are passed over. */
static uintptr_t copy_near(uintptr_t code, uintptr_t original)
{
	uintptr_t reached = 0;

	for (struct row row = rows_around(code); next_row(&row);) {
		if (!row.distance || row.depth)
			continue;
		if (row.start + (uintptr_t)row.distance == original && original > reached)
			return row.start;
		reached = MAX(reached, row.start + (uintptr_t)row.distance);
	}
	return original;
}

static greg_t *registers_of(void *context)
{
	return ((ucontext_t *)context)->uc_mcontext.gregs;
}

void moved_fault_show(int number, siginfo_t *info, void *context)
{
	greg_t *registers = registers_of(context);
	struct row row = row_at((uintptr_t)registers[REG_RIP]);

	if (!row.distance)
		return;
	if ((number == SIGILL || number == SIGFPE) && info->si_addr == (void *)registers[REG_RIP])
		info->si_addr = (char *)info->si_addr + row.distance;
	registers[REG_RIP] += row.distance;
	registers[REG_RSP] += row.depth;
}

/* The original's bytes may be overwritten, so the thread has to go on in the moved code. */
static void on_moved_fault(int number, siginfo_t *info, void *context)
{
	greg_t *registers = registers_of(context);
	const greg_t moved = registers[REG_RIP], moved_stack = registers[REG_RSP];
	const struct plan_blocks *plan = blocks_plan_at((uintptr_t)moved);

	moved_fault_show(number, info, context);

	const greg_t shown = registers[REG_RIP], shown_stack = registers[REG_RSP];

	handlers[number](number, info, context);

	uintptr_t wanted = (uintptr_t)registers[REG_RIP];

	if (registers[REG_RIP] == shown) {
		registers[REG_RIP] = moved;
		registers[REG_RSP] += moved_stack - shown_stack;
	} else {
		registers[REG_RIP] =
			(greg_t)(plan ? blocks_follow(plan, BLOCKS_OUTSIDE, wanted).address :
					copy_near((uintptr_t)moved, wanted));
	}
}

static void ignore(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info, (void)context;
}

/* For any other signal, the handler finds no frame of libmcount's on the stack. */
fault_handler *forward_machine_on_fault(int number, siginfo_t *info, void *context)
{
	bool is_bad_access = number == SIGSEGV || number == SIGBUS;

	if (!is_bad_access && number != SIGILL && number != SIGFPE) {
		/* Code that chains handlers may pass no context. The kernel's lies just above. */
		if ((uintptr_t)context - (uintptr_t)__builtin_frame_address(0) < FORWARDER_DEPTH)
			signal_masks_note_handler(context);
		return handlers[number];
	}
	/* A signal that someone sent has no positive code. */
	if (is_bad_access && machine_is_copying(context) && info->si_code > 0) {
		machine_abandon_copy(context);
		return ignore;
	}
	signal_masks_note_handler(context);
	return modules_with_thunk((uintptr_t)registers_of(context)[REG_RIP]) ? on_moved_fault :
									       handlers[number];
}

bool moved_fault_wrap(int number, struct sigaction *action)
{
	if (action->sa_sigaction == machine_on_fault)
		return false;
	handlers[number] = action->sa_sigaction;
	action->sa_sigaction = machine_on_fault;
	/* Only with this does the kernel say whether it was a fault. */
	has_added_info[number] =
		(number == SIGSEGV || number == SIGBUS) && !(action->sa_flags & SA_SIGINFO);
	action->sa_flags |= has_added_info[number] ? SA_SIGINFO : 0;
	return true;
}

sighandler_t moved_fault_unwrap(int number, sighandler_t handler)
{
	return (void *)handler == (void *)machine_on_fault ?
		       (sighandler_t)(void *)handlers[number] :
		       handler;
}

void moved_fault_unwrap_action(int number, struct sigaction *action)
{
	if (action->sa_sigaction == machine_on_fault && has_added_info[number])
		action->sa_flags &= ~SA_SIGINFO;
	action->sa_handler = moved_fault_unwrap(number, action->sa_handler);
}
