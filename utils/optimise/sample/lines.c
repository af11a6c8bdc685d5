/* The "sample" format: a location is a line's distance from its function's declaration. */
#include "utils/base/log.h"
#include "utils/elf/comment.h"
#include "utils/elf/dwarf/inline_frames.h"
#include "utils/optimise/sample/source.h"
#include "utils/profile/count.h"

#define BUILD_FLAGS "-g -fdebug-info-for-profiling"

struct line_source {
	struct sample_source source;
	const struct binary *binary;
	struct inline_index *index;
	struct control_decoder *decoder;
	struct string_map names; /* without their suffixes */
	bool is_from_clang; /* gcc's discriminators mean nothing to clang */
	bool has_discriminators;
	/* Scratch. */
	inline_frame_vec frames;
	control_instruction_vec instructions;
};

static struct line_source *lines_of(const struct sample_source *source)
{
	return CONTAINER_OF(source, struct line_source, source);
}

/* LLVM packs a base and a duplication factor into a discriminator: each 1, 7 or 14 bits long. */
static uint32_t first_component(uint32_t packed)
{
	if (packed & 1)
		return 0;
	return (packed >> 1 & 0x1f) | (packed & 0x40 ? packed >> 2 & 0xfe0 : 0);
}

static uint32_t skip_component(uint32_t packed)
{
	return packed >> (packed & 1 ? 1 : packed & 0x40 ? 14 : 7);
}

/* In a build with pseudo-probes, a call's discriminator holds its probe instead. */
static bool holds_probe(uint32_t packed)
{
	return (packed & 7) == 7 && packed > 7;
}

static uint32_t base_discriminator(uint32_t packed)
{
	if (!holds_probe(packed))
		return first_component(packed);
	return packed & 1U << 28 ? packed >> 16 & 7 : packed >> 3 & 0xffff;
}

/* How many turns of the source loop one run of an unrolled or vectorised instruction stands for. */
static uint32_t duplication_factor(uint32_t packed)
{
	return holds_probe(packed) ? 1 : MAX(first_component(skip_component(packed)), 1);
}

static const char *profile_name(struct line_source *lines, const char *name)
{
	size_t length = sample_name_length(name);

	if (!sample_name_is_valid(name))
		return NULL;
	if (!name[length])
		return name;

	AUTO_FREE char *shorter = copy_prefix(name, length);

	return string_map_at(&lines->names, shorter)->key;
}

static bool find_path(struct sample_source *source, uint64_t address)
{
	struct line_source *lines = lines_of(source);

	inline_frames_at(lines->index, address, &lines->frames);
	source->path.count = 0;
	VEC_FOR_EACH (frame, &lines->frames) {
		const char *name = profile_name(lines, frame->function);

		if (!name || !frame->declaration_line)
			return false;
		lines->has_discriminators |= frame->discriminator != 0;
		frame->discriminator = lines->is_from_clang ? frame->discriminator : 0;
		VEC_PUSH(&source->path,
			 (struct sample_step){ name,
					       .location = SAMPLE_LOCATION(
						       frame->line - frame->declaration_line,
						       base_discriminator(frame->discriminator)) });
	}
	return lines->frames.count && VEC_LAST(&lines->frames).line;
}

static struct sample_step identify(struct sample_source *source, const struct elf_function *code)
{
	struct line_source *lines = lines_of(source);

	inline_frames_at(lines->index, code->address, &lines->frames);
	return (struct sample_step){
		.name = lines->frames.count ? profile_name(lines, lines->frames.items[0].function) :
					      NULL
	};
}

/* As in llvm-profgen, a line ran as often as its hottest instruction; weight is bytes run. */
static void add_blocks(struct sample_source *source, struct sample_tree *tree, uint32_t frame,
		       const struct function_counts *function)
{
	struct line_source *lines = lines_of(source);

	lines->instructions.count = 0;
	control_decode(lines->decoder, function->code, &lines->instructions);
	VEC_FOR_EACH (instruction, &lines->instructions) {
		const struct block_count *block = function_counts_block_at(
			function, instruction->address - function->code->address);

		if (!block || block->is_unknown || instruction->control == CONTROL_DATA ||
		    !find_path(source, instruction->address))
			continue;
		sample_tree_raise(
			tree, sample_tree_line(tree, frame, &source->path),
			count_times(block->count,
				    duplication_factor(VEC_LAST(&lines->frames).discriminator)),
			count_times(block->count, instruction->size));
	}
}

static struct error *lacks_lines(const struct binary *binary)
{
	return error_new(
		"%s has no DWARF with declaration lines for the functions that ran, so the profile would be empty; compile it with clang " BUILD_FLAGS
		" and record again",
		binary->path);
}

static struct error *is_empty(const struct sample_source *source)
{
	if (counts_detail(source->job->counts) == DETAIL_NONE)
		return job_is_empty(source->job);
	return lacks_lines(lines_of(source)->binary);
}

static void release(struct sample_source *source)
{
	struct line_source *lines = lines_of(source);

	if (lines->index)
		inline_index_free(lines->index);
	if (lines->decoder)
		control_decoder_free(lines->decoder);
	string_map_free(&lines->names);
	VEC_FREE(&lines->frames);
	VEC_FREE(&lines->instructions);
	free(lines);
}

static void check_discriminators(struct sample_source *source)
{
	const struct line_source *lines = lines_of(source);

	if (!lines->is_from_clang)
		log_warning(
			"clang did not compile %s, so lines with several blocks will not match; compile it with clang " BUILD_FLAGS,
			lines->binary->path);
	else if (!lines->has_discriminators)
		log_warning(
			"%s shows no discriminators, so lines with several blocks will not match; compile it with " BUILD_FLAGS,
			lines->binary->path);
}

/* The target's lines are the newer, but the build that takes a sample profile needs none. */
static void choose_binary(struct line_source *lines, struct export_job *job)
{
	struct binary *choices[] = { job->target, job_own_binary(job) };

	for (size_t i = 0; i < COUNT_OF(choices) && !lines->index; i++) {
		if (choices[i]) {
			lines->binary = choices[i];
			lines->index = inline_index_new(binary_debug_file(choices[i]));
		}
	}
}

struct error *line_source_new(struct export_job *job, struct sample_source **out)
{
	TRY(job_require_binary(job));

	struct line_source *lines = NEW(struct line_source);
	AUTO(sample_source_free) struct sample_source *source = &lines->source;

	*source = (struct sample_source){ job,
					  "-fdebug-info-for-profiling",
					  .identify = identify,
					  .add_blocks = add_blocks,
					  .find_call = find_path,
					  .is_empty = is_empty,
					  .check = check_discriminators,
					  .release = release };
	choose_binary(lines, job);
	if (!lines->index)
		return lacks_lines(lines->binary);
	lines->decoder = control_decoder_new(&lines->binary->code);
	lines->is_from_clang = elf_llvm_major(lines->binary->build->file);

	bool is_on_target = lines->binary == job->target;

	TRY(job_count(job));
	TRY(job_carry(job, &(struct carry_policy){ is_on_target ? DETAIL_SITES : DETAIL_NONE,
						   .only_compares = !is_on_target }));
	*out = TAKE(source);
	return NULL;
}

struct error *write_sample(struct export_job *job)
{
	AUTO(sample_source_free) struct sample_source *source = NULL;

	TRY(line_source_new(job, &source));
	return sample_source_write(source);
}
