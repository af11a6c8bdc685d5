/* Where a sample profile's locations come from: DWARF lines or pseudo-probes. */
#pragma once

#include "utils/optimise/job.h"
#include "utils/optimise/sample/tree.h"

/* Embed it in the source's own state. Strings last as long as the source. */
struct sample_source {
	struct export_job *job;
	const char *flags; /* that the consuming build needs */
	sample_path path; /* scratch */

	/* The source's name for a function that has code; a NULL name if it knows none. */
	struct sample_step (*identify)(struct sample_source *source,
				       const struct elf_function *code);
	/* Adds the counts of the function's known blocks. */
	void (*add_blocks)(struct sample_source *source, struct sample_tree *tree, uint32_t frame,
			   const struct function_counts *function);
	/* Sets `path` for the call instruction at `address`, or fails. */
	bool (*find_call)(struct sample_source *source, uint64_t address);
	/* The error for a profile in which nothing would stand. */
	struct error *(*is_empty)(const struct sample_source *source);
	/* Warns of a flaw that the profile turned out to have. */
	void (*check)(struct sample_source *source);
	void (*release)(struct sample_source *source);
};

/* These count and carry, so that job->counts has a binary whose addresses the source knows. */
struct error *line_source_new(struct export_job *job, struct sample_source **out);
struct error *probe_source_new(struct export_job *job, struct sample_source **out);

void sample_source_free(struct sample_source *source);
DEFINE_AUTO(sample_source_free, struct sample_source *)

/* The length of a name without the suffixes that LLVM ignores when it looks for a profile. */
size_t sample_name_length(const char *name);
/* Whether the text format can hold the name. */
bool sample_name_is_valid(const char *name);

/* The function's frame below `line`, or at the top for NO_INDEX; NO_INDEX if it can have none. */
uint32_t sample_source_frame(struct sample_source *source, struct sample_tree *tree, uint32_t line,
			     const struct function_counts *function);
/* The line of one of the function's calls, below its frame; or NO_INDEX. */
uint32_t sample_source_call_line(struct sample_source *source, struct sample_tree *tree,
				 uint32_t frame, const struct function_counts *function,
				 const struct call_count *call);
/* Adds the function's entries, lines and call targets to its frame. */
void sample_source_add(struct sample_source *source, struct sample_tree *tree, uint32_t frame,
		       const struct function_counts *function);

/* Fails if the module's tree is empty, and else moves it into the job's sum. */
struct error *sample_source_finish(struct sample_source *source, struct sample_tree *tree);
/* All of a module, for the nested form. */
struct error *sample_source_write(struct sample_source *source);
