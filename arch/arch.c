/* The table of ports, and the helpers that they share. */
#include "arch/arch.h"

#include <assert.h>

#include "utils/base/by_address.h"
#include "utils/protocol/plan_first.h"

extern const struct arch x86_64_arch, aarch64_arch, arm_arch;

static const struct arch *const ports[] = {
	&x86_64_arch,
	&aarch64_arch,
	&arm_arch,
};

const struct arch *arch_for_machine(uint16_t machine)
{
	for (size_t i = 0; i < COUNT_OF(ports); i++) {
		if (ports[i]->machine == machine)
			return ports[i];
	}
	return NULL;
}

const struct arch *arch_of_host(void)
{
	size_t i = 0;

	while (strcmp(ports[i]->name, TRACER_ARCH) != 0)
		i++;
	return ports[i];
}

const char *skip_reason_text(enum skip_reason reason)
{
	static const char *const texts[] = {
		[SKIP_NONE] = "",
		[SKIP_FRAGMENT] = "cold part of another function",
		[SKIP_STARTUP] = "start-up code of the C runtime",
		[SKIP_NOT_CALLED] = "not entered by a call",
		[SKIP_TOO_SMALL] = "too small for a jump",
		[SKIP_BRANCH_TARGET] = "a branch leads into its first bytes",
		[SKIP_INDIRECT_TARGET] =
			"a jump table, pointer or exception leads into its first bytes",
		[SKIP_UNDECODABLE] = "unknown instruction",
		[SKIP_UNMOVABLE] = "its first instructions cannot be moved",
		[SKIP_DATA] = "data, not code",
		[SKIP_OUT_OF_REACH] = "too far from free memory for a jump",
		[SKIP_SANITIZER] = "part of a sanitizer's runtime",
		[SKIP_OWN_STACK_WALK] = "its runtime walks its own stack or checks its own code",
		[SKIP_TEXT_RELOCATIONS] = "the loader rewrites this module's code",
		[SKIP_UNASKED] = "left out by an option",
		[SKIP_UNCOPYABLE] = "an instruction of it cannot run elsewhere",
		[SKIP_READ_AS_DATA] = "the program may read its bytes as data",
		[SKIP_TIED] = "it shares code with a function that is left alone",
	};

	return reason < COUNT_OF(texts) ? texts[reason] : "";
}

void site_list_skip(struct site_list *list, const struct elf_function *function,
		    enum skip_reason reason)
{
	VEC_PUSH(&list->skipped, { function->address, function->size, reason });
}

const struct redirect *site_list_redirects(const struct site_list *list, uint64_t site,
					   size_t *count)
{
	size_t first = COUNT_BELOW(&list->redirects, site);

	*count = COUNT_UP_TO(&list->redirects, site) - first;
	return *count ? list->redirects.items + first : NULL;
}

void site_list_free(struct site_list *list)
{
	VEC_FREE(&list->sites);
	VEC_FREE(&list->unhooked);
	VEC_FREE(&list->exits);
	VEC_FREE(&list->windows);
	VEC_FREE(&list->redirects);
	VEC_FREE(&list->skipped);
}

uint64_t emitter_first_state(const struct emitter *emitter, size_t site)
{
	return emitter->data_address + sizeof(struct plan_data) +
	       site * sizeof(struct plan_first_state);
}

void emitter_append_tables(struct emitter *emitter)
{
	byte_vec *code = &emitter->code;

	if (emitter->origins.count) {
		VEC_RESIZE(code, ALIGN_UP(code->count, _Alignof(struct plan_origin)));
		emitter->origin_offset = code->count;
		emitter->origin_count = emitter->origins.count;
		emit_bytes(emitter, emitter->origins.items,
			   emitter->origins.count * sizeof(struct plan_origin));
	}
	emitter->unwind_offset =
		unwind_table_append(&emitter->unwind_table, emitter->code_address, code);
	emitter->relocation_count = emitter->unwind_table.relocations.count;
	emitter->relocation_offset = code->count - emitter->relocation_count * sizeof(uint32_t);
}

void emitter_finish(struct emitter *emitter)
{
	if (!emitter->unwind_offset)
		emitter_append_tables(emitter);
	SORT_BY_ADDRESS(&emitter->patches);
}

/* A sample shows the address after the instruction that took the time, so all is one byte later. */
void emitter_note_own_code(struct emitter *emitter, uint64_t start, uint64_t original)
{
	struct own_code run = { start - emitter->code_address + 1,
				(uint32_t)(emitter_here(emitter) - start), (uint32_t)original + 1 };
	struct own_code *last = emitter->own_code.count ? &VEC_LAST(&emitter->own_code) : NULL;

	if (last && last->offset + last->size == run.offset &&
	    last->original + last->size == run.original)
		last->size += run.size;
	else if (run.size)
		VEC_PUSH(&emitter->own_code, run);
}

void emitter_note_origin(struct emitter *emitter, uint64_t original, bool is_overwritten)
{
	struct plan_origin origin = { (uint32_t)emitter->code.count, is_overwritten,
				      (int32_t)(original - emitter_here(emitter)) };
	const struct plan_origin *last =
		emitter->origins.count ? &VEC_LAST(&emitter->origins) : NULL;

	if (!last || last->copy != origin.copy || last->distance != origin.distance)
		VEC_PUSH(&emitter->origins, origin);
}

void emitter_note_target(struct emitter *emitter, uint64_t address)
{
	uint64_t offset = address - emitter->code_address;
	struct own_code *run = LAST_UP_TO(&emitter->own_code, offset + 1);

	if (run && run->offset == offset + 1)
		*run = (struct own_code){ run->offset - 1, run->size + 1, run->original - 1 };
}

void emitter_free(struct emitter *emitter)
{
	VEC_FREE(&emitter->code);
	VEC_FREE(&emitter->patches);
	VEC_FREE(&emitter->own_code);
	VEC_FREE(&emitter->origins);
	VEC_FREE(&emitter->moves);
	unwind_table_free(&emitter->unwind_table);
}

void emit_bytes(struct emitter *emitter, const void *bytes, size_t size)
{
	VEC_APPEND(&emitter->code, bytes, size);
}

void emit_u32(struct emitter *emitter, uint32_t value)
{
	emit_bytes(emitter, &value, sizeof(value));
}

void emit_move(struct emitter *emitter, uint64_t original, size_t copy)
{
	if (!emitter->lists_moves)
		return;
	if (!emitter->moves.count)
		emitter->move_base = original;
	VEC_PUSH(&emitter->moves, { (uint32_t)(original - emitter->move_base), (uint32_t)copy });
}

void emit_patch(struct emitter *emitter, uint64_t address, const void *bytes, size_t size)
{
	struct plan_patch patch = { .address = address, .size = (uint8_t)size };

	assert(size <= sizeof(patch.bytes));
	memcpy(patch.bytes, bytes, size);
	VEC_PUSH(&emitter->patches, patch);
}

struct plan_first_site *emit_first_site(struct emitter *emitter, size_t site, uint64_t address,
					const void *bytes, size_t size)
{
	const struct elf_segment *segment = elf_file_segment_at(emitter->module->file, address);

	/* The guest leaves the page read-only. */
	if (!segment || (segment->flags & PF_W))
		size = 0;
	VEC_RESIZE(&emitter->code, ALIGN_UP(emitter->code.count, _Alignof(struct plan_first_site)));

	struct plan_first_site first = {
		.state_offset =
			(int32_t)(emitter_first_state(emitter, site) - emitter_here(emitter)),
		.code_offset = (int32_t)(address - emitter_here(emitter)),
		.size = (uint16_t)size,
	};

	assert(size <= sizeof(first.bytes));
	if (size)
		memcpy(first.bytes, bytes, size);
	emit_bytes(emitter, &first, sizeof(first));
	return (struct plan_first_site *)(emitter->code.items + emitter->code.count) - 1;
}
