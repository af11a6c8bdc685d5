#include "utils/record/process.h"

struct process *processes_get(struct processes *processes, const struct ring_owner *owner)
{
	uint64_t *known = map_at(&processes->by_number, owner->process);

	if (!*known) {
		struct process *process = NEW(struct process);

		process->identity = *owner;
		process->index = processes->count++;
		*known = (uintptr_t)process;
	}
	return (struct process *)(uintptr_t)*known;
}

static void process_free(struct process *process)
{
	VEC_FREE(&process->links.halves[0]);
	VEC_FREE(&process->links.halves[1]);
	fibers_free(&process->fibers);
	map_free(&process->load_biases);
	free(process);
}

void processes_forget(struct processes *processes,
		      bool (*has_ended)(void *context, const struct ring_owner *process),
		      void *context)
{
	AUTO_VEC u64_vec ended = { 0 };

	MAP_FOR_EACH (entry, &processes->by_number) {
		struct process *process = (struct process *)(uintptr_t)entry->value;

		if (!process->stream_count &&
		    (!has_ended || has_ended(context, &process->identity))) {
			VEC_PUSH(&ended, entry->key);
			process_free(process);
		}
	}
	VEC_FOR_EACH (key, &ended)
		map_remove(&processes->by_number, *key);
}

void processes_free(struct processes *processes)
{
	processes_forget(processes, NULL, NULL);
	map_free(&processes->by_number);
}

bool process_define_link(struct process *process, struct namer *namer, const void *body,
			 size_t size)
{
	struct ring_link link;

	if (size != sizeof(link))
		return false;
	memcpy(&link, body, size);
	if (link.number >= LINK_COUNT || link.kind == LINK_NONE || link.kind >= LINK_KIND_COUNT)
		return false;
	__auto_type half = &process->links.halves[link.number >= STUB_COUNT];
	uint32_t place = link.number % STUB_COUNT,
		 arc = namer_arc(namer, &link, &process->next_place);
	const struct function *function =
		&namer->catalog->functions.items[namer->catalog->arcs.items[arc].function];

	VEC_RESIZE(half, MAX(half->count, place + 1));
	half->items[place] = (struct link_meaning){
		.arc = arc,
		.kind = (uint8_t)link.kind,
		.flags = function->library ? FRAME_IS_LIBRARY_CALL : 0,
	};
	return true;
}
