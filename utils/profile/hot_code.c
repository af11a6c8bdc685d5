#include "utils/profile/hot_code.h"

#include "arch/disassembly.h"
#include "utils/base/text.h"
#include "utils/base/text_file.h"

#define SOURCE_SIZE_LIMIT (256 * MIB)
#define TAB_WIDTH 8

/* The index of the first of the sorted blocks that starts after the address. */
static size_t blocks_up_to(const struct profile_block *blocks, size_t count, uint32_t module,
			   uint64_t address)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if ((COMPARE(blocks[middle].module, module) ?:
			     COMPARE(blocks[middle].address, address)) <= 0)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* The function's samples are those from `first` up to `end`. */
struct sample_span {
	size_t first, end;
	uint64_t ns;
};

static struct sample_span samples_of(const struct profile *profile, const struct function *function)
{
	const struct profile_block *samples = profile->samples.items;
	struct sample_span span = { 0 };

	if (!function->size || !function->address)
		return span;
	span.first = blocks_up_to(samples, profile->samples.count, function->module,
				  function->address - 1);
	span.end = blocks_up_to(samples, profile->samples.count, function->module,
				function->address + function->size - 1);
	for (size_t i = span.first; i < span.end; i++)
		span.ns += samples[i].count;
	return span;
}

uint64_t hot_sampled_ns(const struct profile *profile, const struct function *function)
{
	return samples_of(profile, function).ns;
}

void hot_addresses(const struct profile *profile, uint32_t index, timed_address_vec *out)
{
	const struct profile_block *samples = profile->samples.items;
	struct sample_span span = samples_of(profile, &profile->catalog->functions.items[index]);
	uint64_t self_left = profile->stats.items[index].self, sampled_left = span.ns;

	out->count = 0;
	for (size_t i = span.first; i < span.end; i++) {
		double part =
			(double)self_left * (double)samples[i].count / (double)MAX(sampled_left, 1);
		uint64_t ns = samples[i].count >= sampled_left || part >= (double)self_left ?
				      self_left :
				      (uint64_t)part;

		VEC_PUSH(out, { samples[i].address, ns });
		self_left -= ns;
		sampled_left -= samples[i].count;
	}
}

static uint64_t count_at(const struct profile *profile, uint32_t module, uint64_t address)
{
	size_t count = blocks_up_to(profile->blocks.items, profile->blocks.count, module, address);
	const struct profile_block *block = count ? &profile->blocks.items[count - 1] : NULL;

	return block && block->module == module && address - block->address < MAX(block->size, 1) ?
		       block->count :
		       0;
}

static char *text_of(const struct disassembled *instruction, const struct build *build,
		     const struct function *function, enum demangle_mode mode)
{
	const struct elf_function *callee = elf_symbols_at(build->symbols, instruction->target);

	if (!instruction->target || !callee || !*callee->name ||
	    callee->address == function->address)
		return text_for_terminal(instruction->text);
	AUTO_FREE char *name = demangle(callee->name, mode);
	AUTO_FREE char *text = format_string("%s <%s>", instruction->text, name);

	return text_for_terminal(text);
}

static char *shown_line(char *line)
{
	char *shown = copy_string("");

	while (line) {
		AUTO_FREE char *earlier = shown;
		AUTO_FREE char *part = text_for_terminal(strsep(&line, "\t"));
		size_t width = strlen(earlier) + strlen(part);

		shown = format_string("%s%s%*s", earlier, part,
				      line ? (int)(TAB_WIDTH - width % TAB_WIDTH) : 0, "");
	}
	return shown;
}

static void read_lines(struct hot_code *code)
{
	AUTO_TEXT_FILE struct text_file file = { 0 };
	AUTO(error_free)
	struct error *error = text_file_open(code->source_path, SOURCE_SIZE_LIMIT, &file);
	uint32_t last = code->first_line;

	VEC_FOR_EACH (instruction, &code->instructions)
		last = MAX(last, instruction->line);
	for (char *line; !error && file.line_number < last && (line = text_file_line(&file));) {
		if (file.line_number >= code->first_line)
			VEC_PUSH(&code->lines, { .text = shown_line(line) });
	}
	/* Code with no line of the function's own goes to its head. */
	VEC_FOR_EACH (instruction, &code->instructions) {
		size_t index = instruction->line - code->first_line;
		struct hot_line *line = code->lines.items + (index < code->lines.count ? index : 0);

		if (!code->lines.count)
			return;
		line->ns += instruction->ns;
		line->count = index < code->lines.count ? MAX(line->count, instruction->count) :
							  line->count;
		line->has_code = true;
	}
}

struct error *hot_code_read(const struct profile *profile, struct place_finder *finder,
			    uint32_t index, struct hot_code *out)
{
	const struct function *function = &profile->catalog->functions.items[index];
	const struct build *build = place_finder_build(finder, function->module);
	AUTO_VEC timed_address_vec times = { 0 };
	AUTO_VEC disassembled_vec instructions = { 0 };

	*out = (struct hot_code){ 0 };
	if (!build)
		return error_new("%s is gone or has been rebuilt; record it again",
				 profile->catalog->modules.items[function->module].path);
	const struct elf_function *symbol = elf_symbols_at(build->symbols, function->address);

	TRY(disassemble(build->file,
			&(struct elf_function){ .address = function->address,
						.size = function->size,
						.is_thumb = symbol && symbol->is_thumb },
			&instructions));
	hot_addresses(profile, index, &times);
	for (size_t i = 0, time = 0; i < instructions.count; i++) {
		const struct disassembled *instruction = &instructions.items[i];
		struct hot_instruction hot = {
			.address = instruction->address,
			.count = count_at(profile, function->module, instruction->address),
			.line = place_outer_line(finder, function->module, instruction->address),
			.text = text_of(instruction, build, function, finder->mode)
		};

		for (; time < times.count && (i + 1 == instructions.count ||
					      times.items[time].address < instruction[1].address);
		     time++)
			hot.ns += times.items[time].ns;
		VEC_PUSH(&out->instructions, hot);
		free(instruction->text);
	}
	out->source_path = place_of_definition(finder, index, &out->first_line);
	if (out->source_path && out->first_line)
		read_lines(out);
	return NULL;
}

void hot_code_free(struct hot_code *code)
{
	VEC_FOR_EACH (instruction, &code->instructions)
		free(instruction->text);
	VEC_FREE(&code->instructions);
	VEC_FOR_EACH (line, &code->lines)
		free(line->text);
	VEC_FREE(&code->lines);
}
