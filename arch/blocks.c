#include "arch/blocks.h"

#include "utils/base/by_address.h"

struct counted_function *block_map_function_at(const struct block_map *map, uint64_t address)
{
	struct counted_function *function = LAST_UP_TO(&map->functions, address);

	return function && address < function->end ? function : NULL;
}

static struct block_map_size span_of_code(const struct elf_file *file)
{
	struct block_map_size size = { .start = file->end };

	VEC_FOR_EACH (segment, &file->segments) {
		if (segment->type == PT_LOAD && (segment->flags & PF_X)) {
			size.start = MIN(size.start, segment->address);
			size.end = MAX(size.end, segment->address + segment->file_size);
		}
	}
	return size;
}

static void list_functions(struct block_map *map, const uint8_t *reasons)
{
	const struct elf_symbols *symbols = map->code.symbols;

	for (size_t i = 0; i < symbols->functions.count; i++) {
		const struct elf_function *function = &symbols->functions.items[i];
		bool is_code = function->size &&
			       elf_file_code(map->code.file, function->address, function->size);
		uint64_t end = function->address + (is_code ? function->size : 0);

		if (i + 1 < symbols->functions.count)
			end = MIN(end, function[1].address);
		VEC_PUSH(&map->functions,
			 { function->address, end, end, .reason = is_code ? reasons[i] : SKIP_DATA,
			   .is_fragment = elf_name_is_fragment(function->name) });
	}
}

bool block_map_start(struct block_map *map, const struct block_request *request, uint64_t largest)
{
	map->code = request->code;
	map->size = span_of_code(request->code.file);
	list_functions(map, request->reasons);
	if (map->size.end - map->size.start > largest)
		return false;
	map->marks = NEW_ARRAY(uint8_t, map->size.end - map->size.start + 1);
	VEC_FOR_EACH (function, &map->functions)
		block_map_mark(map, function->address, MARK_ENTRANCE | MARK_BLOCK);
	return true;
}

void block_map_mark_all(struct block_map *map, const u64_vec *addresses, uint8_t marks)
{
	VEC_FOR_EACH (address, addresses) {
		if (block_map_spans(map, *address) && (*marks_at(map, *address) & MARK_INSTRUCTION))
			block_map_mark(map, *address, marks);
	}
}

static void mark_landing_pads(struct block_map *map)
{
	AUTO_VEC u64_vec pads = { 0 };

	VEC_FOR_EACH (frame, &map->code.frames->frames)
		elf_frame_landing_pads(map->code.frames, frame, &pads);
	VEC_FOR_EACH (pad, &pads)
		block_map_mark(map, *pad, MARK_ENTRANCE | MARK_BLOCK);
}

/* The kernel restarts such a sequence by its address. */
static void leave_restartable_sequences(struct block_map *map)
{
	const struct elf_section *section = elf_file_section(map->code.file, "__rseq_cs");
	AUTO_VEC u64_vec pointers = { 0 };

	if (section)
		elf_section_pointers(map->code.file, section, &pointers);
	VEC_FOR_EACH (pointer, &pointers)
		leave_in_place(block_map_function_at(map, *pointer), SKIP_UNCOPYABLE);
}

void block_map_apply_request(struct block_map *map, const struct block_request *request)
{
	mark_landing_pads(map);
	block_map_mark_all(map, &request->block_starts, MARK_BLOCK);
	block_map_mark_all(map, &request->dropped_calls, MARK_DROPPED);
	leave_restartable_sequences(map);
}

struct block_map *block_map_new(const struct block_counting *port,
				const struct block_request *request)
{
	struct block_map *map = port->make_map(request);
	bool is_usable = map->size.counters && map->size.code_size <= port->largest_code;

	map->port = port;
	for (size_t i = 0; i < map->functions.count; i++) {
		if (!is_usable)
			leave_in_place(&map->functions.items[i], SKIP_OUT_OF_REACH);
		request->reasons[i] = map->functions.items[i].reason;
	}
	if (is_usable)
		return map;
	port->free_map(map);
	return NULL;
}

void block_map_release(struct block_map *map)
{
	free(map->marks);
	VEC_FREE(&map->functions);
}
