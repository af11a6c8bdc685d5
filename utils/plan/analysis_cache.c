/* Keeps analyses in the cache, as the totals and then each array after its count. */
#include "utils/plan/module.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#include "utils/base/bytes.h"
#include "utils/base/file.h"
#include "utils/plan/capture/triggers.h"

static void describe_layout(byte_vec *key, const struct elf_file *file)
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

/* Hashing this much takes as long as a look in the cache. */
#define SMALLEST_REMEMBERED_FILE MIB
/* A file that changed more lately may change again and keep its times. */
#define SETTLING_SECONDS 2

/*
 * Tools that edit a program leave its build id, and a stale image would undo their work. So the
 * file is hashed; a large one only once, for as long as it stays untouched.
 */
static void describe_contents(byte_vec *key, const struct module_plan *plan)
{
	struct plan_cache *cache = plan->planner->cache;
	AUTO_FREE char *name = format_string("%s.hash", plan->file_stamp);
	bool is_remembered = plan->file->size >= SMALLEST_REMEMBERED_FILE;
	int descriptor = is_remembered ? plan_cache_find(cache, name) : -1;
	XXH128_hash_t hash;
	bool is_known = descriptor >= 0 && read(descriptor, &hash, sizeof(hash)) == sizeof(hash);
	struct cache_entry entry;

	if (descriptor >= 0)
		close(descriptor);
	if (!is_known) {
		hash = XXH3_128bits(plan->file->bytes, plan->file->size);
		if (is_remembered && plan->changed_at + SETTLING_SECONDS < time(NULL) &&
		    plan_cache_begin(cache, &entry))
			plan_cache_store(cache, &entry, name,
					 file_write_all(entry.descriptor, &hash, sizeof(hash)));
	}
	VEC_APPEND(key, (const uint8_t *)&hash, sizeof(hash));
}

char *analysis_cache_key(const struct module_plan *plan, const struct choices *choices)
{
	const struct plan_options *options = &plan->planner->options;
	const struct elf_file *debug = module_debug_file(plan);
	AUTO_VEC byte_vec key = { 0 };

	if (!describe_tracer(&key))
		return NULL;
	bytes_put_string(&key, plan->module.identity);
	describe_contents(&key, plan);
	if (debug)
		describe_layout(&key, debug);
	bytes_put_uleb(&key, (uint64_t)sysconf(_SC_PAGESIZE));
	VEC_PUSH(&key, options->instrumentation);
	VEC_PUSH(&key, options->estimate_return);
	VEC_PUSH(&key, options->auto_args);
	VEC_PUSH(&key, options->rules && capture_rules_exist(options->rules));
	bytes_put_uleb(&key, plan->exports.count);
	VEC_FOR_EACH (export, &plan->exports)
		bytes_put_string(&key, export->name);
	bytes_put_uleb(&key, plan->probes.count);
	VEC_FOR_EACH (probe, &plan->probes)
		bytes_put_uleb(&key, probe->address);
	VEC_PUSH(&key, choices->all);
	VEC_PUSH(&key, choices->takes_runtime_callees);
	VEC_PUSH(&key, module_is_static(plan));
	bytes_put_uleb(&key, choices->functions.count);
	VEC_APPEND(&key, choices->functions.items, choices->functions.count);
	VEC_APPEND(&key, choices->imports.items, choices->imports.count);

	XXH128_hash_t hash = XXH3_128bits(key.items, key.count);

	return format_string("%.16s-%016" PRIx64 "%016" PRIx64, plan->module.identity, hash.high64,
			     hash.low64);
}

/* Gives the items of the next array and their number. Each array starts at a multiple of 8. */
static void *take_array(struct cursor *cursor, size_t item_size, size_t *count)
{
	*count = cursor_fixed(cursor, sizeof(uint64_t));
	return (void *)cursor_bytes(cursor,
				    ALIGN_UP((uint64_t)*count * item_size, sizeof(uint64_t)));
}

#define TAKE_ARRAY(cursor, vec) \
	((vec)->items = take_array(cursor, VEC_ITEM_SIZE(vec), &(vec)->count))

static bool put_array(int descriptor, const void *items, uint64_t count, size_t item_size)
{
	static const uint64_t padding;
	size_t size = count * item_size;

	return file_write_all(descriptor, &count, sizeof(count)) &&
	       file_write_all(descriptor, items, size) &&
	       file_write_all(descriptor, &padding, -size % sizeof(padding));
}

#define PUT_ARRAY(descriptor, vec) \
	put_array(descriptor, (vec)->items, (vec)->count, VEC_ITEM_SIZE(vec))

#define ANALYSIS_ARRAYS(X) \
	X(list.sites) \
	X(list.unhooked) \
	X(list.exits) \
	X(list.windows) \
	X(list.redirects) \
	X(list.skipped) \
	X(continuations) \
	X(own_code) \
	X(awaited_imports) \
	X(sure_exports)

bool analysis_load(struct module_plan *plan)
{
	AUTO_FREE char *name = format_string("%s.sites", plan->cache_key);
	int descriptor = plan_cache_find(plan->planner->cache, name);
	struct analysis *analysis = &plan->analysis;

	if (descriptor < 0)
		return false;

	size_t size = (size_t)lseek(descriptor, 0, SEEK_END);
	void *mapping = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);

	close(descriptor);
	if (mapping == MAP_FAILED)
		return false;

	struct cursor cursor = cursor_of(mapping, size);
	const uint8_t *totals = cursor_bytes(&cursor, sizeof(analysis->totals));

	analysis->mapping = mapping;
	analysis->mapping_size = size;
#define TAKE_ONE(array) TAKE_ARRAY(&cursor, &analysis->array);
	ANALYSIS_ARRAYS(TAKE_ONE)
	TAKE_ONE(functions)
	if (cursor.failed)
		analysis_free(analysis);
	else
		memcpy(&analysis->totals, totals, sizeof(analysis->totals));
	return !cursor.failed;
}

static uint64_t name_offset(const struct elf_symbols *symbols, const char *name)
{
	return name[0] ? (uint64_t)((const uint8_t *)name - symbols->names_file->bytes) : 0;
}

static bool put_analysis(int descriptor, const struct module_plan *plan)
{
	const struct analysis *analysis = &plan->analysis;
	struct analysis_totals totals = analysis->totals;
	AUTO_VEC VEC(struct stored_function) functions = { 0 };

	/* Those of a module with no hook are seldom asked for. */
	if (analysis->totals.patched_pages || module_has_hooks(plan)) {
		const struct elf_symbols *symbols = module_code(plan).symbols;

		totals.names_are_in_debug_file = symbols->names_file != plan->file;
		VEC_FOR_EACH (function, &symbols->functions)
			VEC_PUSH(&functions,
				 { function->address, name_offset(symbols, function->name),
				   name_offset(symbols, function->file), function->size });
	}
#define PUT_ONE(array) PUT_ARRAY(descriptor, &analysis->array) &&
	return file_write_all(descriptor, &totals, sizeof(totals)) &&
	       ANALYSIS_ARRAYS(PUT_ONE) PUT_ARRAY(descriptor, &functions);
}

void analysis_store(const struct module_plan *plan)
{
	AUTO_FREE char *name = format_string("%s.sites", plan->cache_key);
	struct cache_entry entry;

	if (plan_cache_begin(plan->planner->cache, &entry))
		plan_cache_store(plan->planner->cache, &entry, name,
				 put_analysis(entry.descriptor, plan));
}
