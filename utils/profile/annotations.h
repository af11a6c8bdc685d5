/* The kinds of struct profile_annotation, and the ones that let an export notice a rebuilt binary.
 */
#pragma once

#include "utils/profile/profile.h"

/* Recordings store these numbers. */
enum profile_annotation_kind {
	ANNOTATION_CODE_HASH = 1, /* at a function: control_code_hash() */
	ANNOTATION_LLVM_MAJOR = 2, /* at 0: from .comment */
	ANNOTATION_FROM_BOLTED = 3, /* at 0: fdata's "boltedcollection" */
	ANNOTATION_SAMPLED_EVENT = 4, /* at 0: enum sampled_event */
	/* From BOLT YAML. Each of the first three is agreed, so it takes the next number too. */
	ANNOTATION_BOLT_HASH = 5, /* at a function */
	ANNOTATION_BOLT_BLOCK_COUNT = 7, /* at a function */
	ANNOTATION_BOLT_STYLE = 9, /* at 0: enum bolt_style */
	ANNOTATION_BOLT_BLOCK_HASH = 11, /* at a block */
	ANNOTATION_BOLT_INSTRUCTIONS = 12, /* at a block */
};

/* What triggered the samples of a profile without branches. BOLT scales block counts by it. */
enum sampled_event { SAMPLED_NOTHING, SAMPLED_BRANCHES, SAMPLED_CYCLES };

/* Bits. */
enum bolt_style {
	BOLT_STYLE_YAML = 1 << 0, /* always set */
	BOLT_STYLE_DFS_ORDER = 1 << 1, /* blocks are numbered depth first, not by address */
	BOLT_STYLE_STD_HASH = 1 << 2, /* the hash function of BOLT 17 and before */
};

/* An agreed annotation is stored with its complement, so that merging two values leaves a trace. */
void profile_add_agreed_annotation(struct profile *profile, struct profile_annotation annotation);
/* Gives the value or 0, and fails if merged inputs disagreed on it. */
bool profile_agreed_annotation(const struct profile *profile, uint32_t module, uint32_t kind,
			       uint64_t address, uint64_t *value);

/*
 * Notes the compiler of each module and the code hash of each function that ran, as far as the
 * traced files are still in place. With them, counts inside functions outlive a rebuild.
 */
void profile_add_fingerprints(struct profile *profile);
