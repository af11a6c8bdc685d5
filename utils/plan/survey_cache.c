/* Keeps surveys in the cache, as the totals and then each array after its count. */
#include "utils/plan/module.h"

#include <inttypes.h>
#include <unistd.h>
#include <xxhash.h>

#include "utils/base/bytes.h"
#include "utils/base/file.h"

static void describe_file(byte_vec *key, const struct elf_file *file)
{
	bytes_put_uleb(key, file->size);
	VEC_FOR_EACH (section, &file->sections) {
		bytes_put_uleb(key, section->address);
		bytes_put_uleb(key, section->size);
	}
}

/* So that no other build of tracer, older or newer, takes this one's entries. */
static bool describe_tracer(byte_vec *key)
{
	AUTO(elf_file_close) struct elf_file *self = NULL;
	AUTO(error_free) struct error *error = elf_file_open("/proc/self/exe", &self);
	bool has_build_id;

	if (error)
		return false;

	AUTO_FREE char *identity = elf_file_identity(self, &has_build_id);

	bytes_put_string(key, identity);
	return true;
}

char *survey_cache_key(const struct module_plan *plan, const struct choices *choices)
{
	const struct plan_options *options = &plan->planner->options;
	const struct elf_file *debug = module_debug_file(plan);
	/* Tools that edit a program leave its build id, and a stale image would undo their work. */
	AUTO_FREE char *code_hash = elf_file_code_hash(plan->file);
	AUTO_VEC byte_vec key = { 0 };

	if (!describe_tracer(&key))
		return NULL;
	bytes_put_string(&key, plan->module.identity);
	bytes_put_string(&key, code_hash);
	describe_file(&key, plan->file);
	if (debug)
		describe_file(&key, debug);
	bytes_put_uleb(&key, (uint64_t)sysconf(_SC_PAGESIZE));
	VEC_PUSH(&key, options->first_only);
	VEC_PUSH(&key, options->estimate_return);
	VEC_PUSH(&key, choices->all);
	bytes_put_uleb(&key, choices->functions.count);
	VEC_APPEND(&key, choices->functions.items, choices->functions.count);
	VEC_APPEND(&key, choices->imports.items, choices->imports.count);

	XXH128_hash_t hash = XXH3_128bits(key.items, key.count);

	return format_string("%.16s-%016" PRIx64 "%016" PRIx64, plan->module.identity, hash.high64,
			     hash.low64);
}

static bool read_exactly(int descriptor, void *bytes, size_t size)
{
	return size == 0 || read(descriptor, bytes, size) == (ssize_t)size;
}

#define READ_ARRAY(descriptor, vec) \
	({ \
		size_t stored_count = 0; \
		bool has_count = read_exactly(descriptor, &stored_count, sizeof(stored_count)); \
		VEC_RESERVE(vec, stored_count); \
		(vec)->count = stored_count; \
		has_count &&read_exactly(descriptor, (vec)->items, \
					 stored_count *VEC_ITEM_SIZE(vec)); \
	})

#define WRITE_ARRAY(descriptor, vec) \
	(file_write_all(descriptor, &(vec)->count, sizeof((vec)->count)) && \
	 file_write_all(descriptor, (vec)->items, (vec)->count * VEC_ITEM_SIZE(vec)))

bool survey_load(struct module_plan *plan)
{
	AUTO_FREE char *name = format_string("%s.sites", plan->cache_key);
	int descriptor = plan_cache_find(plan->planner->cache, name);
	struct survey *survey = &plan->survey;

	if (descriptor < 0)
		return false;

	bool is_whole = read_exactly(descriptor, &survey->totals, sizeof(survey->totals)) &&
			READ_ARRAY(descriptor, &survey->sites) &&
			READ_ARRAY(descriptor, &survey->unhooked) &&
			READ_ARRAY(descriptor, &survey->redirects) &&
			READ_ARRAY(descriptor, &survey->skipped);

	close(descriptor);
	if (!is_whole)
		survey_free(survey);
	return is_whole;
}

void survey_store(const struct module_plan *plan)
{
	AUTO_FREE char *name = format_string("%s.sites", plan->cache_key);
	const struct survey *survey = &plan->survey;
	struct cache_entry entry;

	if (!plan_cache_begin(plan->planner->cache, &entry))
		return;

	bool is_complete =
		file_write_all(entry.descriptor, &survey->totals, sizeof(survey->totals)) &&
		WRITE_ARRAY(entry.descriptor, &survey->sites) &&
		WRITE_ARRAY(entry.descriptor, &survey->unhooked) &&
		WRITE_ARRAY(entry.descriptor, &survey->redirects) &&
		WRITE_ARRAY(entry.descriptor, &survey->skipped);
	int descriptor = plan_cache_finish(plan->planner->cache, &entry, name, is_complete);

	if (descriptor >= 0)
		close(descriptor);
}
