#include "utils/record/rebuild/locks.h"

#include <inttypes.h>

#include "utils/base/by_address.h"
#include "utils/base/text.h"
#include "utils/elf/addresses.h"
#include "utils/elf/debug/debug_file.h"
#include "utils/trace/lock_note.h"

struct named_places {
	struct elf_file *file, *debug; /* either may be NULL */
	elf_sized_symbol_vec symbols;
	struct map texts; /* by ELF address */
};

void lock_names_free(struct lock_names *names)
{
	MAP_FOR_EACH (entry, &names->modules) {
		AUTO_FREE struct named_places *places =
			(struct named_places *)(uintptr_t)entry->value;

		MAP_FOR_EACH (text, &places->texts)
			free((char *)(uintptr_t)text->value);
		map_free(&places->texts);
		VEC_FREE(&places->symbols);
		if (places->debug)
			elf_file_close(places->debug);
		if (places->file)
			elf_file_close(places->file);
	}
	map_free(&names->modules);
}

static struct named_places *load_places(struct elf_file *file, const char *symbol_directory)
{
	struct named_places *places = NEW(struct named_places);

	places->file = file;
	if (!places->file)
		return places;
	if (!elf_file_section_of_type(places->file, SHT_SYMTAB))
		places->debug = elf_debug_file_open(places->file, symbol_directory);
	if (places->debug)
		elf_list_sized_symbols(places->debug, &places->symbols);
	elf_name_addresses(places->file, &places->symbols);
	return places;
}

static char *describe(const struct named_places *places, const char *path, uint64_t address)
{
	const char *name = elf_name_of_address(&places->symbols, address);

	if (!name)
		return format_string("%s+%#" PRIx64, text_base_name(path), address);
	uint64_t offset = address - LAST_UP_TO(&places->symbols, address)->address;

	return offset ? format_string("%s+%" PRIu64, name, offset) : copy_string(name);
}

static const char *name_of(const struct lock_context *context, uint64_t address)
{
	uint64_t bias;
	struct code_place place = module_table_find(context->modules, address, &bias);
	uint32_t module = place.module == NO_MODULE || place.is_thunk ?
				  NO_INDEX :
				  namer_module(context->namer, place.module, false);

	if (module == NO_INDEX)
		return "";
	const char *path = context->namer->catalog->modules.items[module].path;
	uint64_t *loaded = map_at(&context->names->modules, module);

	if (!*loaded)
		*loaded = (uintptr_t)load_places(namer_open_file(context->namer, place.module),
						 context->names->symbol_directory);
	struct named_places *places = (struct named_places *)(uintptr_t)*loaded;
	uint64_t *text = map_at(&places->texts, place.address);

	if (!*text)
		*text = (uintptr_t)describe(places, path, place.address);
	return (const char *)(uintptr_t)*text;
}

static struct value place_of(const struct lock_context *context, uint64_t address)
{
	const char *name = address ? name_of(context, address) : "";

	return (struct value){ .type = VALUE_POINTER,
			       .size = sizeof(address),
			       .number = address,
			       .text = name,
			       .text_length = strlen(name) };
}

bool locks_add_note(const struct lock_context *context, uint64_t time, const void *body,
		    size_t size)
{
	struct call_stack *stack = context->stack;
	size_t start = stack->out->bytes.count;
	struct ring_lock message;

	if (size != sizeof(message))
		return false;
	memcpy(&message, body, size);
	if (message.step >= LOCK_STEPS || message.kind >= LOCK_KINDS)
		return false;
	lock_note_put(&stack->out->bytes,
		      &(struct lock_note){ .step = message.step,
					   .number = message.number,
					   .kind = message.kind,
					   .flags = message.flags,
					   .object = place_of(context, message.object),
					   .caller = place_of(context, message.caller),
					   .mutex = place_of(context, message.mutex) });
	stack->time = MAX(stack->time, time);
	VEC_PUSH(&stack->out->events, { .time = stack->time,
					.kind = EVENT_NOTE,
					.payload = event_buffer_end_payload(stack->out, start) });
	return true;
}
