/*
 * The "probe" format: a location is a pseudo-probe. Probes are numbered before optimisation, so the
 * traced binary's hold for any build in which the function has the same checksum.
 */
#include "utils/elf/llvm/probes.h"

#include "utils/base/by_address.h"
#include "utils/base/log.h"
#include "utils/elf/comment.h"
#include "utils/optimise/sample/source.h"
#include "utils/profile/count.h"

#define BUILD_FLAG "-fpseudo-probe-for-profiling"
#define UNIQUE_SUFFIX ".__uniq."
/* Far beyond real code. Writing a frame recurses through its parents. */
#define DEEPEST_INLINING 1024

struct probe_source {
	struct sample_source source;
	const struct binary *binary;
	struct probe_table table;
	struct probe_table target_table; /* empty unless checksums are compared */
	/* By descriptor. A name is NULL if the function is to be left out. */
	struct sample_step *functions;
	enum fate *fates;
};

static struct probe_source *probes_of(const struct sample_source *source)
{
	return CONTAINER_OF(source, struct probe_source, source);
}

/* Where the optimiser lost the probe of an inlined call, the callee has to stand on its own. */
static uint32_t known_parent(const struct probe_frame *frame)
{
	return frame->call_index ? frame->parent : NO_PROBE_FRAME;
}

static bool set_path(struct probe_source *probes, const struct probe *probe)
{
	const struct probe_frame *frames = probes->table.frames.items;
	sample_path *path = &probes->source.path;
	uint32_t index = probe->index;
	size_t depth = 0;

	for (uint32_t at = probe->frame; at != NO_PROBE_FRAME; at = known_parent(&frames[at]))
		if (!probes->functions[frames[at].descriptor].name || ++depth > DEEPEST_INLINING)
			return false;
	VEC_RESIZE(path, depth);
	for (uint32_t at = probe->frame; at != NO_PROBE_FRAME; at = known_parent(&frames[at])) {
		path->items[--depth] = probes->functions[frames[at].descriptor];
		path->items[depth].location = SAMPLE_LOCATION(index, 0);
		index = frames[at].call_index;
	}
	return true;
}

/* The probes from `start` on, for `size` bytes. */
#define FOR_EACH_PROBE(item, table, start, size) \
	for (size_t at = COUNT_UP_TO(&(table)->probes, (start)-1); \
	     at < (table)->probes.count && \
	     (item = &(table)->probes.items[at])->address - (start) < (size); \
	     at++)

/* The descriptor of the function whose code this is, or NO_INDEX. */
static uint32_t descriptor_of(const struct probe_source *probes, const struct elf_function *code)
{
	const struct probe_table *table = &probes->table;
	const struct probe_descriptor *named = probe_find_descriptor(table, code->name);
	const struct probe *probe;

	if (named)
		return named - table->descriptors.items;
	FOR_EACH_PROBE (probe, table, code->address, code->size) {
		const struct probe_frame *frame = &table->frames.items[probe->frame];

		if (frame->parent == NO_PROBE_FRAME)
			return frame->descriptor;
	}
	return NO_INDEX;
}

static struct sample_step identify(struct sample_source *source, const struct elf_function *code)
{
	const struct probe_source *probes = probes_of(source);
	uint32_t descriptor = descriptor_of(probes, code);

	return descriptor == NO_INDEX ? (struct sample_step){ 0 } : probes->functions[descriptor];
}

/* The optimiser may have copied a probe, and then the copies add up. */
static void add_blocks(struct sample_source *source, struct sample_tree *tree, uint32_t frame,
		       const struct function_counts *function)
{
	struct probe_source *probes = probes_of(source);
	const struct probe *probe;

	FOR_EACH_PROBE (probe, &probes->table, function->code->address, function->code->size) {
		const struct block_count *block = function_counts_block_at(
			function, probe->address - function->code->address);
		bool is_entry = probe->index == ENTRY_PROBE &&
				probes->table.frames.items[probe->frame].parent == NO_PROBE_FRAME;

		if (!block || (block->is_unknown && !is_entry) || !set_path(probes, probe))
			continue;

		uint32_t line = sample_tree_line(tree, frame, &source->path);
		uint64_t count = block->is_unknown ? function->entries : block->count;
		uint64_t sum = block->is_unknown ? 0 : tree->lines.items[line].count;

		count_add(&sum, count);
		sample_tree_raise(tree, line, sum, count);
	}
}

static bool find_call(struct sample_source *source, uint64_t address)
{
	struct probe_source *probes = probes_of(source);
	const struct probe *probe;

	FOR_EACH_PROBE (probe, &probes->table, address, 1)
		if (probe->is_call)
			return set_path(probes, probe);
	return false;
}

static struct error *lacks_probes(const struct binary *binary)
{
	return error_new(
		"%s has no pseudo-probes in the functions that ran, so the profile would be empty; compile it with clang -g " BUILD_FLAG,
		binary->path);
}

static struct error *is_empty(const struct sample_source *source)
{
	return source->job->target ? job_is_empty(source->job) :
				     lacks_probes(probes_of(source)->binary);
}

/* A call's probe travels in its debug location, and only x86 code generation picks it up. */
static void check_call_probes(struct sample_source *source)
{
	const struct probe_source *probes = probes_of(source);

	VEC_FOR_EACH (probe, &probes->table.probes)
		if (probe->is_call)
			return;
	log_warning("%s has no probes at calls, so the profile has no call targets; %s",
		    probes->binary->path,
		    probes->binary->build->file->machine == EM_X86_64 ?
			    "compile it with -g as well" :
			    "on this architecture only --format sample has those");
}

static void release(struct sample_source *source)
{
	struct probe_source *probes = probes_of(source);

	for (size_t i = 0; probes->functions && i < probes->table.descriptors.count; i++)
		free((char *)probes->functions[i].name);
	free(probes->functions);
	free(probes->fates);
	probe_table_free(&probes->table);
	probe_table_free(&probes->target_table);
	free(probes);
}

static struct error *require_known_compiler(const char *path, uint64_t major)
{
	if (major >= PROBE_OLDEST_LLVM)
		return NULL;
	if (!major)
		return error_new(
			".comment in %s names no clang, so the version of its pseudo-probes is unknown; compile it with clang %d or later and keep that section",
			path, PROBE_OLDEST_LLVM);
	return error_new(
		"%s was compiled by clang %u, whose pseudo-probes differ from those of later releases; compile it with clang %d or later, or use --format sample",
		path, (unsigned)major, PROBE_OLDEST_LLVM);
}

static struct error *load_table(const struct binary *binary, struct probe_table *table)
{
	const struct elf_file *file = binary->build->file;

	if (!elf_has_probes(file))
		return lacks_probes(binary);
	TRY(require_known_compiler(binary->path, elf_llvm_major(file)));
	return probe_table_load(file, binary->code.symbols, table);
}

static char *without_unique_suffix(const char *name)
{
	const char *suffix = strstr(name, UNIQUE_SUFFIX);

	return copy_prefix(name, suffix ? (size_t)(suffix - name) : sample_name_length(name));
}

/* A static's suffix depends on the path of its source, so another checkout gives another name. */
static const struct probe_descriptor *find_in_target(const struct probe_source *probes,
						     const struct string_map *stems,
						     const struct probe_descriptor *traced)
{
	const struct probe_descriptor *found =
		probe_find_descriptor(&probes->target_table, traced->name);
	AUTO_FREE char *stem = found ? NULL : without_unique_suffix(traced->name);
	const uint64_t *index = stem ? string_map_find(stems, stem) : NULL;

	return index && *index != NO_INDEX ? &probes->target_table.descriptors.items[*index] :
					     found;
}

static void name_functions(struct probe_source *probes, bool compares)
{
	const struct probe_table *table = &probes->table;
	AUTO_STRING_MAP struct string_map stems = { 0 };

	for (size_t i = 0; i < probes->target_table.descriptors.count; i++) {
		AUTO_FREE char *stem =
			without_unique_suffix(probes->target_table.descriptors.items[i].name);
		bool is_shared = string_map_find(&stems, stem);

		string_map_at(&stems, stem)->value = is_shared ? NO_INDEX : i;
	}
	probes->functions = NEW_ARRAY(struct sample_step, table->descriptors.count);
	probes->fates = NEW_ARRAY(enum fate, table->descriptors.count);
	for (size_t i = 0; i < table->descriptors.count; i++) {
		const struct probe_descriptor *traced = &table->descriptors.items[i];
		const struct probe_descriptor *kept =
			compares ? find_in_target(probes, &stems, traced) : traced;

		if (!kept || !sample_name_is_valid(kept->name))
			probes->fates[i] = FATE_MISSING;
		else if (kept->checksum != traced->checksum)
			probes->fates[i] = FATE_CHANGED;
		else
			probes->functions[i] =
				(struct sample_step){ copy_prefix(kept->name,
								  sample_name_length(kept->name)),
						      .checksum = kept->checksum };
	}
}

/* Code without probes, such as a static library's, has no part in the profile or the shares. */
static struct error *require_match(const struct probe_source *probes)
{
	struct export_job *job = probes->source.job;
	struct carry_shares shares = { 0 };

	VEC_FOR_EACH (function, &job->counts->functions) {
		uint32_t descriptor =
			(*function)->code ? descriptor_of(probes, (*function)->code) : NO_INDEX;

		if (descriptor != NO_INDEX)
			carry_shares_add(&shares, (*function)->name, carry_weight_of(*function),
					 probes->fates[descriptor]);
	}
	return job_require_match(job, &shares, "left out");
}

struct error *probe_source_new(struct export_job *job, struct sample_source **out)
{
	TRY(job_require_binary(job));

	struct probe_source *probes = NEW(struct probe_source);
	AUTO(sample_source_free) struct sample_source *source = &probes->source;
	const struct binary *own = job_own_binary(job);
	/* Otherwise only code that is the same in the target can be given the target's probes. */
	bool compares = job->target && own && elf_has_probes(own->build->file);
	uint64_t traced_major =
		profile_annotation(job->profile, job->module, ANNOTATION_LLVM_MAJOR, 0);

	*source = (struct sample_source){ job,
					  BUILD_FLAG,
					  .identify = identify,
					  .add_blocks = add_blocks,
					  .find_call = find_call,
					  .is_empty = is_empty,
					  .check = check_call_probes,
					  .release = release };
	probes->binary = job->target && !compares ? job->target : own;
	TRY(load_table(probes->binary, &probes->table));
	if (traced_major)
		TRY(require_known_compiler(job->profile->catalog->modules.items[job->module].path,
					   traced_major));
	if (compares)
		TRY(load_table(job->target, &probes->target_table));
	name_functions(probes, compares);
	TRY(job_count(job));
	TRY(compares ? require_match(probes) :
		       job_carry(job, &(struct carry_policy){ .changed = DETAIL_SITES }));
	*out = TAKE(source);
	return NULL;
}

struct error *write_probe(struct export_job *job)
{
	AUTO(sample_source_free) struct sample_source *source = NULL;

	TRY(probe_source_new(job, &source));
	return sample_source_write(source);
}
