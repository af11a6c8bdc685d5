#include "utils/optimise/sample/source.h"

#include <ctype.h>

#include "utils/profile/count.h"

void sample_source_free(struct sample_source *source)
{
	VEC_FREE(&source->path);
	source->release(source);
}

size_t sample_name_length(const char *name)
{
	static const char *const suffixes[] = { ".llvm.", ".part." };
	size_t length = strlen(name);

	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		const char *dot = memrchr(name, '.', length);
		size_t suffix_length = strlen(suffixes[i]);

		if (dot && (size_t)(dot - name) >= suffix_length &&
		    strncmp(dot + 1 - suffix_length, suffixes[i], suffix_length) == 0)
			length = (size_t)(dot + 1 - suffix_length - name);
	}
	return length;
}

bool sample_name_is_valid(const char *name)
{
	return name_is_plain(name) && !isdigit((unsigned char)*name) && !strchr("[#!", *name);
}

uint32_t sample_source_frame(struct sample_source *source, struct sample_tree *tree, uint32_t line,
			     const struct function_counts *function)
{
	if (!function->code || !function_counts_ran(function))
		return NO_INDEX;

	struct sample_step step = source->identify(source, function->code);

	return step.name ? sample_tree_frame(tree, line, step) : NO_INDEX;
}

uint32_t sample_source_call_line(struct sample_source *source, struct sample_tree *tree,
				 uint32_t frame, const struct function_counts *function,
				 const struct call_count *call)
{
	if (call->offset == NO_OFFSET ||
	    !source->find_call(source, function->code->address + call->offset))
		return NO_INDEX;
	return sample_tree_line(tree, frame, &source->path);
}

/* NULL for what is no call in the source, or is one that no compiler could act on. */
static char *target_name(struct sample_source *source, const struct call_count *call)
{
	if (call->callee == NO_INDEX || call->entry)
		return NULL;

	const struct function_counts *callee = source->job->counts->functions.items[call->callee];

	if ((callee->is_import && callee->bolt_name) || elf_name_is_fragment(callee->name))
		return NULL;

	const char *name = callee->code ? source->identify(source, callee->code).name : NULL;

	name = name ?: callee->name;
	return sample_name_is_valid(name) ? copy_prefix(name, sample_name_length(name)) : NULL;
}

void sample_source_add(struct sample_source *source, struct sample_tree *tree, uint32_t frame,
		       const struct function_counts *function)
{
	if (!elf_name_is_fragment(function->name))
		count_add(&tree->frames.items[frame].entries, function->entries);
	source->add_blocks(source, tree, frame, function);
	VEC_FOR_EACH (call, &function->calls) {
		AUTO_FREE char *name = target_name(source, call);
		uint32_t line =
			name ? sample_source_call_line(source, tree, frame, function, call) :
			       NO_INDEX;

		if (line != NO_INDEX && call->count)
			sample_tree_add_target(tree, line, name, call->count);
	}
}

struct error *sample_source_finish(struct sample_source *source, struct sample_tree *tree)
{
	struct export_job *job = source->job;
	struct sample_sum *sum = job->samples;

	if (sample_tree_is_empty(tree))
		return source->is_empty(source);
	if (sum->flags && strcmp(sum->flags, source->flags) != 0)
		return error_new(
			"%s and another module differ in having pseudo-probes, and a profile has one sort of location; compile them alike",
			job->profile->catalog->modules.items[job->module].path);
	sum->flags = source->flags;
	sample_tree_absorb(&sum->tree, tree);
	source->check(source);
	if (counts_detail(job->counts) < DETAIL_BLOCKS)
		job_advise(
			job,
			"the profile has calls but no block counts: clang will guess at loops and branches without calls, and -fprofile-sample-accurate and -fsplit-machine-functions are not safe with it; for those, record with --mode=blocks");
	return NULL;
}

static void advise_use(struct export_job *job)
{
	job_advise(job, "use it with: clang -O2 %s -fprofile-sample-use=%s", job->samples->flags,
		   job->out_word);
}

void finish_nested_samples(struct export_job *job)
{
	sample_tree_write_nested(&job->samples->tree, job->out);
	advise_use(job);
}

void finish_context_samples(struct export_job *job)
{
	sample_tree_write_contexts(&job->samples->tree, job->out);
	advise_use(job);
}

struct error *sample_source_write(struct sample_source *source)
{
	AUTO_SAMPLE_TREE struct sample_tree tree = { 0 };

	VEC_FOR_EACH (function, &source->job->counts->functions) {
		uint32_t frame = sample_source_frame(source, &tree, NO_INDEX, *function);

		if (frame != NO_INDEX)
			sample_source_add(source, &tree, frame, *function);
	}
	return sample_source_finish(source, &tree);
}
