#include "utils/record/stack/stack_copies.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/arch.h"
#include "arch/unwinding.h"

/* Nothing says where a fiber's stack ends. Each signal's frame starts the count anew. */
#define LONGEST_PIECE MIB
#define RED_ZONE 128
#define FRAME_LIMIT 100000

struct piece {
	uint64_t address;
	byte_vec bytes;
};

struct stack_copies {
	const struct remote_ops *ops;
	VEC(struct tracee_thread) threads;
	VEC(struct piece) pieces;
};

/* A thread's stack ends at its control block. */
static struct piece copy_piece(const struct tracee_thread *thread, uint64_t sp)
{
	size_t size = (size_t)MIN(thread->thread_pointer - sp, LONGEST_PIECE);
	struct piece piece = { .address = ALIGN_DOWN(sp, sizeof(sp)) - RED_ZONE };
	uint8_t *room = reallocate(NULL, size + RED_ZONE, 1);
	size_t count = proc_read_memory(thread->tid, piece.address, room, size + RED_ZONE) ?:
			       proc_read_memory(thread->tid, piece.address += RED_ZONE, room, size);

	piece.bytes = (byte_vec){ reallocate(room, count + 1, 1), count, count };
	return piece;
}

static bool is_copied(const struct stack_copies *copies, size_t first_piece, uint64_t address)
{
	for (size_t i = first_piece; i < copies->pieces.count; i++) {
		const struct piece *piece = &copies->pieces.items[i];

		if (address - piece->address <=
		    MIN(piece->bytes.count + RED_ZONE + sizeof(address), LONGEST_PIECE / 2))
			return true;
	}
	return false;
}

static void copy_stacks(struct stack_copies *copies, const struct tracee_thread *thread,
			u64_vec *places)
{
	const struct remote_ops *ops = copies->ops;
	const uint64_t *registers = thread->registers.words;
	size_t first_piece = copies->pieces.count;
	AUTO_VEC signal_context_vec contexts = { 0 };

	VEC_PUSH(&contexts, { 0, registers[ops->sp] });
	for (size_t i = 0; i < contexts.count; i++) {
		struct signal_context context = contexts.items[i];

		if (context.pc_address)
			VEC_PUSH(places, context.pc_address);
		if (is_copied(copies, first_piece, context.sp))
			continue;
		struct piece piece = copy_piece(thread, context.sp);

		VEC_PUSH(&copies->pieces, piece);
		ops->find_signal_frames(piece.bytes.items, piece.bytes.count, piece.address,
					&contexts);
	}
}

struct stack_copies *stack_copies_take(const struct tracee *tracee, u64_vec *places)
{
	struct stack_copies *copies = NEW(struct stack_copies);

	copies->ops = tracee->ops;
	VEC_APPEND(&copies->threads, tracee->threads.items, tracee->threads.count);
	VEC_FOR_EACH (thread, &tracee->threads)
		copy_stacks(copies, thread, places);
	return copies;
}

void stack_copies_free(struct stack_copies *copies)
{
	VEC_FOR_EACH (piece, &copies->pieces)
		VEC_FREE(&piece->bytes);
	VEC_FREE(&copies->pieces);
	VEC_FREE(&copies->threads);
	free(copies);
}

/* Both are NULL for a file that cannot be read. */
struct module_rules {
	const struct ring_module *module;
	struct elf_file *file;
	struct elf_unwinder *unwinder;
};

struct walker {
	const struct stack_copies *copies;
	const struct mappings *mappings;
	const module_table *modules;
	VEC(struct module_rules) rules;
	uint64_t address_mask; /* takes the signature and the mode off a return address */
	int memory; /* a sparse file with each piece at its address */
};

/* Every process has the same. */
static struct elf_file *open_own_vdso(const struct mapping *mapping)
{
	struct elf_file *file = NULL;
	byte_vec bytes = { 0 };

	VEC_APPEND(&bytes, (const void *)getauxval(AT_SYSINFO_EHDR), mapping->end - mapping->start);
	error_free(elf_file_from_bytes(mapping->path, bytes, &file));
	return file;
}

static struct module_rules load_rules(const struct walker *walker, const struct ring_module *module)
{
	const struct mapping *mapping = mapping_at(walker->mappings, module->start);
	AUTO_FREE char *path =
		mapping ? mapping_file(walker->copies->threads.items[0].tid, mapping) : NULL;
	struct module_rules rules = { .module = module };

	if (path)
		error_free(elf_file_open(path, &rules.file));
	else if (mapping && !strcmp(mapping->path, "[vdso]"))
		rules.file = open_own_vdso(mapping);
	rules.unwinder = rules.file ? elf_unwinder_new(rules.file, NULL) : NULL;
	return rules;
}

static struct module_rules rules_at(struct walker *walker, uint64_t address)
{
	VEC_FOR_EACH (rules, &walker->rules) {
		if (address - rules->module->start < rules->module->size)
			return *rules;
	}
	VEC_FOR_EACH (module, walker->modules) {
		if (address - module->start < module->size)
			return VEC_PUSH(&walker->rules, load_rules(walker, module));
	}
	return (struct module_rules){ 0 };
}

static bool step(struct walker *walker, struct live_frame *frame)
{
	const struct remote_ops *ops = walker->copies->ops;
	uint64_t address = frame->pc - !frame->was_interrupted;
	struct module_rules rules = rules_at(walker, address);
	const struct unwinding *unwinding = arch_of_host()->unwinding;

	if (!rules.unwinder)
		return false;
	address -= rules.module->bias;
	if (!elf_unwinder_step(rules.unwinder, address, ops->dwarf_sp, frame) &&
	    !(unwinding && unwinding->step && unwinding->step(rules.file, address, frame))) {
		if (!frame->was_interrupted)
			return false;
		ops->leave_stub(frame);
	}
	frame->pc &= walker->address_mask;
	return true;
}

static void walk(struct walker *walker, const struct tracee_thread *thread,
		 struct stopped_threads *out)
{
	const struct remote_ops *ops = walker->copies->ops;
	struct live_frame frame = { .was_interrupted = true,
				    .word_size = sizeof(uintptr_t),
				    .memory = walker->memory };

	ops->load_frame(&thread->registers, &frame);
	for (int i = 0; i < FRAME_LIMIT && frame.pc; i++) {
		const struct live_frame callee = frame;
		uint64_t sp = callee.registers[ops->dwarf_sp];
		struct open_frame open = { .pc = callee.pc,
					   .sp = (uint32_t)sp,
					   .was_interrupted = callee.was_interrupted };

		if (!callee.was_interrupted && ops->leave_signal(&frame))
			continue;
		if (!step(walker, &frame) || frame.registers[ops->dwarf_sp] < sp)
			return;
		open.slot = (uint32_t)(frame.registers[ops->dwarf_sp] - ops->slot_depth);
		open.return_address = frame.pc;
		VEC_PUSH(&out->frames, open);
	}
}

static struct ring_owner owner_of(pid_t tid, const struct ring_owner *identity)
{
	struct ring_owner owner = *identity;
	AUTO_FREE char *name = proc_name(tid);

	owner.tid = identity->foreign_namespace ? (int32_t)proc_status(tid, "NSpid") : tid;
	if (name)
		stpncpy(owner.name, name, sizeof(owner.name) - 1);
	return owner;
}

void stack_copies_walk(const struct stack_copies *copies, const struct mappings *mappings,
		       const module_table *modules, const struct ring_owner *identity,
		       struct stopped_threads *out)
{
	struct walker walker = { copies, mappings, modules,
				 .memory = memfd_create("tracer-stacks", MFD_CLOEXEC) };
	const struct unwinding *unwinding = arch_of_host()->unwinding;
	bool is_whole = true;

	VEC_FOR_EACH (module, modules)
		walker.address_mask |=
			UINT64_MAX >> __builtin_clzll((module->start + module->size) | UINT32_MAX);
	if (unwinding)
		walker.address_mask &= ~unwinding->mode_bits;
	VEC_FOR_EACH (piece, &copies->pieces)
		is_whole &= pwrite(walker.memory, piece->bytes.items, piece->bytes.count,
				   (off_t)piece->address) >= 0 ||
			    !piece->bytes.count;
	VEC_FOR_EACH (thread, &copies->threads) {
		struct stopped_thread stopped = { owner_of(thread->tid, identity),
						  out->frames.count, 0, out->modules.count,
						  modules->count };

		if (is_whole)
			walk(&walker, thread, out);
		stopped.frame_count = out->frames.count - stopped.first_frame;
		if (stopped.owner.tid > 0)
			VEC_PUSH(&out->threads, stopped);
	}
	VEC_APPEND(&out->modules, modules->items, modules->count);
	VEC_FOR_EACH (rules, &walker.rules) {
		elf_unwinder_free(rules->unwinder);
		elf_file_close(rules->file);
	}
	VEC_FREE(&walker.rules);
	if (walker.memory >= 0)
		close(walker.memory);
}
