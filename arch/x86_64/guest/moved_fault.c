/*
 * Stands in front of the program's handlers. Reads the way from moved code to the original, and
 * back, off the rows of thunk_frames.c.
 */
#include "libmcount/patching/moved_fault.h"

#include <dwarf.h>
#include <ucontext.h>

#include "libmcount/patching/blocks.h"
#include "libmcount/patching/modules.h"
#include "libmcount/patching/unwind_tables.h"
#include "libmcount/signals/signal_masks.h"

#define FORWARDER_DEPTH 256

#define CFA_OPERAND_BITS 0x3f
#define OPCODE_JUMP 0xe9

/* The kernel passes three arguments even without SA_SIGINFO. A stub adds its index. */
typedef void signal_handler(int number, siginfo_t *info, void *context, unsigned stub);

struct row {
	const uint8_t *rules, *end_of_rules; /* those of the rows after it */
	uintptr_t start, end;
	intptr_t distance; /* to the original; 0 if it stands for none */
	intptr_t depth;
	bool is_early;
};

/* In forward.S. */
extern HIDDEN const char machine_handler_stubs[];
signal_handler *forward_machine_on_signal(int number, siginfo_t *info, void *context,
					  unsigned stub);

/*
 * Each stub leads to one handler for good. So it stays right in a child of vfork, and for code that
 * has read it by a system call and calls it or puts it back.
 */
static _Atomic(signal_handler *) handlers[MACHINE_HANDLER_STUBS];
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
	row->is_early = true;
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
		} else if (operation == UNWIND_ROW_IS_NOT_EARLY) {
			row->is_early = false;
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

/* In a thunk each instruction has a row. */
static uintptr_t copy_near(uintptr_t code, uintptr_t original)
{
	for (struct row row = rows_around(code); next_row(&row);) {
		uintptr_t instruction = row.start + row.is_early;

		if (row.distance && !row.depth && instruction + (uintptr_t)row.distance == original)
			return instruction;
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
static void on_moved_fault(int number, siginfo_t *info, void *context, unsigned stub)
{
	greg_t *registers = registers_of(context);
	const greg_t moved = registers[REG_RIP], moved_stack = registers[REG_RSP];
	const struct plan_blocks *plan = blocks_plan_at((uintptr_t)moved);

	moved_fault_show(number, info, context);

	const greg_t shown = registers[REG_RIP], shown_stack = registers[REG_RSP];

	handlers[stub](number, info, context, stub);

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

static void ignore(int number, siginfo_t *info, void *context, unsigned stub)
{
	(void)number, (void)info, (void)context, (void)stub;
}

/* A copy's islands have rules only where those would hide no others. */
static bool is_island_or_slide(const struct module *module, uintptr_t pc)
{
	return module->is_patched && pc - module->start < module->size && module->unwind_table &&
	       (unwind_tables_find(module->unwind_table, pc) ||
		(module->counts_blocks && *(const uint8_t *)pc == OPCODE_JUMP));
}

/*
 * An unwinder that asks dl_iterate_phdr() would find the module's own rules for these. So the
 * thread is taken on to the thunk, as if the signal had come that much later.
 */
static void leave_island_or_slide(greg_t *registers)
{
	uintptr_t pc = (uintptr_t)registers[REG_RIP];

	FOR_EACH_LOADED (module) {
		uintptr_t next =
			is_island_or_slide(module, pc) ? machine_leave_patches(module, pc) : pc;

		/* A recorder that detaches may have moved it meanwhile. */
		if (next != pc)
			registers[REG_RIP] = (greg_t)next;
	}
}

/* For any other signal, the handler finds no frame of libmcount's on the stack. */
signal_handler *forward_machine_on_signal(int number, siginfo_t *info, void *context, unsigned stub)
{
	bool is_bad_access = number == SIGSEGV || number == SIGBUS;

	if (!is_bad_access && number != SIGILL && number != SIGFPE) {
		/* Code that chains handlers may pass no context. The kernel's lies just above. */
		if ((uintptr_t)context - (uintptr_t)__builtin_frame_address(0) >= FORWARDER_DEPTH)
			return handlers[stub];
		if (signal_masks_are_followed())
			signal_masks_note_handler(context);
		leave_island_or_slide(registers_of(context));
		return handlers[stub];
	}
	/* A signal that someone sent has no positive code. */
	if (is_bad_access && machine_is_copying(context) && info->si_code > 0) {
		machine_abandon_copy(context);
		return ignore;
	}
	signal_masks_note_handler(context);
	return modules_with_thunk((uintptr_t)registers_of(context)[REG_RIP]) ? on_moved_fault :
									       handlers[stub];
}

/* MACHINE_HANDLER_STUBS if all are taken. */
static size_t claim_stub(signal_handler *handler)
{
	size_t stub = 0;

	for (; stub < MACHINE_HANDLER_STUBS; stub++) {
		signal_handler *holder = NULL;

		if (atomic_compare_exchange_strong(&handlers[stub], &holder, handler) ||
		    holder == handler)
			break;
	}
	return stub;
}

bool moved_fault_wrap(int number, struct sigaction *action)
{
	size_t stub = claim_stub((void *)action->sa_handler);

	if (stub == MACHINE_HANDLER_STUBS)
		return false;
	action->sa_handler = (void *)&machine_handler_stubs[stub * MACHINE_HANDLER_STUB_SIZE];
	/* Only with this does the kernel say whether it was a fault. */
	has_added_info[number] =
		(number == SIGSEGV || number == SIGBUS) && !(action->sa_flags & SA_SIGINFO);
	action->sa_flags |= has_added_info[number] ? SA_SIGINFO : 0;
	return true;
}

sighandler_t moved_fault_unwrap(sighandler_t handler)
{
	uintptr_t stub =
		((uintptr_t)handler - (uintptr_t)machine_handler_stubs) / MACHINE_HANDLER_STUB_SIZE;

	return stub < MACHINE_HANDLER_STUBS ? (sighandler_t)(void *)handlers[stub] : handler;
}

void moved_fault_unwrap_action(int number, struct sigaction *action)
{
	sighandler_t behind = moved_fault_unwrap(action->sa_handler);

	if (behind != action->sa_handler && has_added_info[number])
		action->sa_flags &= ~SA_SIGINFO;
	action->sa_handler = behind;
}
