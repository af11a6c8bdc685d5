#include "utils/profile/places.h"

#include "utils/base/text.h"
#include "utils/elf/debug/debug_file.h"
#include "utils/elf/dwarf/inline_frames.h"
#include "utils/elf/dwarf/sources.h"

struct module_lines {
	struct build *build; /* NULL if the file is gone or has been rebuilt; then so are these */
	struct elf_sources *sources;
	struct inline_index *inlines;
};

static const struct module_lines *lines_of(struct place_finder *finder, uint32_t module)
{
	VEC_RESIZE(&finder->modules, finder->catalog->modules.count);

	if (finder->modules.items[module])
		return finder->modules.items[module];

	struct module_lines *lines = finder->modules.items[module] = NEW(struct module_lines);

	lines->build = build_open_traced(&finder->catalog->modules.items[module]);
	if (!lines->build)
		return lines;

	if (!lines->build->debug && !elf_file_section(lines->build->file, ".debug_info"))
		lines->build->debug = elf_debug_file_open(lines->build->file, NULL);

	const struct elf_file *file = lines->build->debug ?: lines->build->file;

	lines->sources = elf_sources_load(file, NULL);
	lines->inlines = inline_index_new(file);
	return lines;
}

struct code_place place_of_instruction(struct place_finder *finder, uint32_t index,
				       uint64_t address)
{
	const struct function *function = &finder->catalog->functions.items[index];
	const struct module_lines *lines = lines_of(finder, function->module);
	struct code_place place = { .offset = address - function->address };
	AUTO_VEC inline_frame_vec frames = { 0 };

	if (!lines->build)
		return place;

	struct source_place line =
		elf_sources_code_place(lines->sources, function->address, address);

	if (line.file && line.line) {
		AUTO_FREE char *text =
			format_string("%s:%u", line.file + line.base_length, line.line);

		place.source = text_for_terminal(text);
	}
	if (lines->inlines)
		inline_frames_at(lines->inlines, address, &frames);
	if (frames.count > 1 && VEC_LAST(&frames).function) {
		AUTO_FREE char *name = demangle(VEC_LAST(&frames).function, finder->mode);

		place.inlined = text_for_terminal(name);
	}
	return place;
}

struct code_place place_of_call(struct place_finder *finder, uint32_t function,
				uint64_t return_address)
{
	struct code_place place = place_of_instruction(finder, function, return_address - 1);

	place.offset++;
	return place;
}

const struct build *place_finder_build(struct place_finder *finder, uint32_t module)
{
	return lines_of(finder, module)->build;
}

const char *place_of_definition(struct place_finder *finder, uint32_t index, uint32_t *line)
{
	const struct function *function = &finder->catalog->functions.items[index];
	const struct module_lines *lines = lines_of(finder, function->module);
	struct source_place place = lines->build ?
					    elf_sources_place(lines->sources, function->address) :
					    (struct source_place){ 0 };

	*line = place.line;
	return place.file;
}

uint32_t place_outer_line(struct place_finder *finder, uint32_t module, uint64_t address)
{
	const struct module_lines *lines = lines_of(finder, module);
	AUTO_VEC inline_frame_vec frames = { 0 };

	if (lines->inlines)
		inline_frames_at(lines->inlines, address, &frames);
	return frames.count ? frames.items[0].line : 0;
}

void code_place_free(struct code_place *place)
{
	free(place->source);
	free(place->inlined);
}

void place_finder_free(struct place_finder *finder)
{
	VEC_FOR_EACH (module, &finder->modules) {
		AUTO_FREE struct module_lines *lines = *module;

		if (!lines || !lines->build)
			continue;
		if (lines->inlines)
			inline_index_free(lines->inlines);
		elf_sources_free(lines->sources);
		build_close(lines->build);
	}
	VEC_FREE(&finder->modules);
}
