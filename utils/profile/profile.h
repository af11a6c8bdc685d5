/*
 * The one profile that every order and export reads: what ran, how often and for how long, who
 * called it from where, and in which order each process first needed it. builder.h makes one from
 * events, load.h from the user's inputs, and match.h carries one to another build.
 *
 * Adding sums with what is there, and counts saturate, so profiles merge in any grouping with the
 * same result. Times are nanoseconds. Addresses are as in the module's ELF file.
 */
#pragma once

#include "utils/trace/catalog.h"

/* What a profile knows, as bits. A merged profile has what any of its inputs had. */
enum profile_content {
	PROFILE_COUNTS = 1 << 0, /* function_stats.calls; without it, 1 for each process */
	PROFILE_TIMES = 1 << 1,
	PROFILE_CALLS = 1 << 2,
	PROFILE_SEQUENCES = 1 << 3,
	PROFILE_BLOCKS = 1 << 4,
	PROFILE_BRANCHES = 1 << 5,
	PROFILE_CONTEXTS = 1 << 6,
	PROFILE_OWN_TIMES =
		1 << 7, /* its times are the program's own, and it has waits and samples */
};

/* Over single calls. Both ends are 0 while `timed_calls` is. */
struct time_range {
	uint64_t min;
	uint64_t max;
};

struct function_stats {
	uint64_t calls;
	uint64_t timed_calls; /* the calls that the sums and ranges below cover */
	uint64_t estimated_calls; /* of those, whose exits were not seen */
	uint64_t total; /* outermost calls only, so that recursion counts once */
	uint64_t nested_total; /* every call, for the average */
	uint64_t self;
	struct time_range total_range;
	struct time_range self_range;
	uint64_t processes; /* how many ran it */
	uint64_t first_position_sum; /* its places in their first-call sequences, from 0 */
	uint64_t instructions; /* of its own, as --mode=blocks counts them */
	uint64_t wait; /* off the CPU by its own choice, in it or below it */
	uint64_t self_wait;
};

/*
 * The calls from one place to one function. `caller` is the nearest traced frame, so the return
 * address lies outside it if untraced code came between. A tail call belongs to the function that
 * jumped, and has no return address.
 */
struct profile_call {
	uint32_t caller; /* NO_INDEX for the outermost frame of a thread */
	uint32_t callee;
	uint32_t site_module; /* NO_INDEX if the return address is unknown */
	bool is_tail_call;
	uint64_t return_address; /* the byte before it belongs to the call instruction */
	uint64_t count;
	uint64_t total; /* the callee's outermost calls only */
	uint64_t self;
};

/*
 * The functions of one process, each once, in the order in which they first ran. A forked child
 * counts as part of its parent until it calls exec, as it runs on in the same pages.
 */
struct profile_sequence {
	u32_vec functions;
	uint64_t weight; /* processes with this very sequence, times their input's weight */
	uint64_t hash; /* of the functions' identities; set by profile_add_sequence() */
};

/* A basic block. One that is not listed never ran. */
struct profile_block {
	uint32_t module;
	uint32_t size; /* 0 if unknown */
	uint64_t address;
	uint64_t count;
};

/* Control passing within one module: a jump, a fall-through or a call, but no return. */
struct profile_branch {
	uint32_t module;
	uint64_t from; /* the start of the instruction; for a fall-through, the block's last */
	uint64_t to;
	uint64_t count;
	uint64_t mispredictions; /* only files made from branch hardware have any */
};

/* Something known about a module or a place in it, such as a function's code hash. Never summed. */
struct profile_annotation {
	uint32_t module;
	uint32_t kind; /* annotations.h lists them; an unknown kind is passed on */
	uint64_t address;
	uint64_t value;
};

/* A node of the calling-context tree. Parents come before their children. */
struct profile_context {
	uint32_t parent; /* NO_INDEX for the outermost frame of a thread */
	uint32_t call; /* how the parent reached it: an index into profile.calls */
	uint64_t count;
};

/* Read the members freely; change them through the functions below. */
struct profile {
	unsigned contents; /* enum profile_content; whoever adds data sets its bit */
	struct catalog *catalog; /* modules and functions only */
	VEC(struct function_stats) stats; /* one for each function of the catalog */
	VEC(struct profile_call) calls;
	VEC(struct profile_sequence) sequences; /* a fair sample once they outgrow their budget */
	VEC(struct profile_block) blocks;
	VEC(struct profile_branch) branches;
	VEC(struct profile_annotation) annotations;
	VEC(struct profile_block) samples; /* each is an instruction, and its count is time */
	VEC(struct profile_context) contexts; /* they grow with the run, so are never stored */
	uint64_t processes; /* the weight of all sequences, sampled or not */

	struct map call_index, sequence_index, block_index, branch_index, annotation_index,
		sample_index, context_index;
	u64_vec function_hashes; /* of module identity and address */
	uint64_t sequence_entries;
	uint64_t sequence_hash_limit; /* sequences that hash above it are left out */
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);
DEFINE_AUTO(profile_free, struct profile *)

/* As the catalog's own: these copy the strings, and return the index of an equal item if any. */
uint32_t profile_add_module(struct profile *profile, const struct module *module);
uint32_t profile_add_function(struct profile *profile, const struct function *function);

/*
 * A file such as BOLT's fdata has names and offsets but no addresses. Its module gets the identity
 * "", and each function an invented address that depends only on its name and file, with room for
 * offsets below PROFILE_NAMED_SPAN. Its size is 0.
 */
#define PROFILE_NAMED_SPAN (16 * MIB)
#define PLT_SUFFIX "@PLT" /* ends the name of a library call */
uint32_t profile_add_named_function(struct profile *profile, uint32_t module, const char *name,
				    const char *file);

static inline bool module_has_addresses(const struct module *module)
{
	return module->identity[0] != '\0';
}

void profile_add_stats(struct profile *profile, uint32_t function,
		       const struct function_stats *stats);
/* Returns the index into profile.calls. The callee's own stats are left alone. */
uint32_t profile_add_call(struct profile *profile, const struct profile_call *call);
void profile_add_block(struct profile *profile, const struct profile_block *block);
void profile_add_sample(struct profile *profile, const struct profile_block *sample);
void profile_add_branch(struct profile *profile, const struct profile_branch *branch);
/* Of two values for one module, kind and address, the larger stays. */
void profile_add_annotation(struct profile *profile, const struct profile_annotation *annotation);
/* The annotation's value, or 0. */
uint64_t profile_annotation(const struct profile *profile, uint32_t module, uint32_t kind,
			    uint64_t address);
/* Returns the index into profile.contexts. */
uint32_t profile_add_context(struct profile *profile, const struct profile_context *context);
/* One process's first calls: adds its sequence and its share of each function's stats. */
void profile_add_process(struct profile *profile, const uint32_t *functions, size_t count);
/* The sequence alone, for a process whose share of the stats comes some other way. */
void profile_add_sequence(struct profile *profile, const uint32_t *functions, size_t count,
			  uint64_t weight);
/* Leaves out the sequences that hash above the limit, now and from now on. */
void profile_limit_sequences(struct profile *profile, uint64_t hash_limit);

/* Adds `from` as if it had been recorded `weight` times. */
void profile_merge(struct profile *into, const struct profile *from, uint64_t weight);

/*
 * Replaces the profile by one whose tables are sorted, so that nothing depends on the order of
 * adding: modules by identity, functions, blocks, branches and annotations by module and address,
 * calls by caller and site, sequences by hash.
 */
void profile_sort(struct profile **profile);

/* The function that covers `address`, or NO_INDEX. Only for a sorted profile. */
uint32_t profile_function_at(const struct profile *profile, uint32_t module, uint64_t address);

/* Whether the function ran at all, as far as its stats say. */
static inline bool profile_function_ran(const struct profile *profile, uint32_t function)
{
	const struct function_stats *stats = &profile->stats.items[function];

	return stats->calls || stats->processes || stats->self;
}

/*
 * Fails unless the profile has all of `contents`, naming `purpose` (such as "graph") and the mode
 * to record with.
 */
struct error *profile_require(const struct profile *profile, unsigned contents,
			      const char *purpose);

/*
 * The module whose file name or path is `name`, or starts with it up to a '.' or '-'. For NULL, the
 * executable in which the most functions ran. An error lists the modules there are.
 */
struct error *profile_pick_module(const struct profile *profile, const char *name,
				  uint32_t *module);

/* What tells the items of a table apart, and the order in which they are sorted. */
struct profile_key {
	uint64_t parts[3];
};

static inline int profile_key_compare(struct profile_key a, struct profile_key b)
{
	for (size_t i = 0; i < COUNT_OF(a.parts); i++)
		if (a.parts[i] != b.parts[i])
			return COMPARE(a.parts[i], b.parts[i]);
	return 0;
}

static inline struct profile_key profile_function_key(const struct function *function)
{
	return (struct profile_key){ { function->module, function->address, !function->library } };
}

static inline struct profile_key profile_call_key(const struct profile_call *call)
{
	return (struct profile_key){ { map_pair(call->caller, call->site_module),
				       call->return_address,
				       map_pair(call->callee, call->is_tail_call) } };
}

static inline struct profile_key profile_block_key(const struct profile_block *block)
{
	return (struct profile_key){ { block->module, block->address } };
}

static inline struct profile_key profile_branch_key(const struct profile_branch *branch)
{
	return (struct profile_key){ { branch->module, branch->from, branch->to } };
}

static inline struct profile_key profile_annotation_key(const struct profile_annotation *annotation)
{
	return (struct profile_key){ { annotation->module, annotation->address,
				       annotation->kind } };
}
