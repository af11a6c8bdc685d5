#include "utils/trace/format/records.h"

enum { MODULE_HAS_BUILD_ID = 1, MODULE_IS_EXECUTABLE = 2 };
enum {
	FUNCTION_IS_LIBRARY_CALL = 1,
	FUNCTION_HAS_SOURCE = 2,
	FUNCTION_HAS_HOOK_OFFSET = 4,
	FUNCTION_HAS_SOURCE_BASE = 8,
};
enum { ARC_IS_TAIL_CALL = 1 };
enum { TASK_IS_FORKED = 1 };

size_t record_begin(byte_vec *out, enum record_type type)
{
	bytes_put_uleb(out, type);
	return out->count;
}

void record_end(byte_vec *out, size_t start)
{
	size_t end = out->count;
	uint8_t size[10];

	/* The size is known last, but stands first. */
	bytes_put_uleb(out, end - start);
	size_t width = out->count - end;

	memcpy(size, out->items + end, width);
	memmove(out->items + start + width, out->items + start, end - start);
	memcpy(out->items + start, size, width);
}

bool record_take(struct cursor *in, uint64_t *type, struct cursor *fields)
{
	if (!cursor_left(in))
		return false;
	*type = cursor_uleb(in);
	uint64_t size = cursor_uleb(in);
	const uint8_t *bytes = cursor_bytes(in, size);

	if (in->failed)
		return false;
	*fields = cursor_of(bytes, (size_t)size);
	return true;
}

static void put_module(byte_vec *out, const struct module *module)
{
	bytes_put_uleb(out, (module->has_build_id ? MODULE_HAS_BUILD_ID : 0) |
				    (module->is_executable ? MODULE_IS_EXECUTABLE : 0));
	bytes_put_uleb(out, module->machine);
	bytes_put_uleb(out, module->load_bias);
	bytes_put_string(out, module->path);
	bytes_put_string(out, module->identity);
}

static void put_function(byte_vec *out, const struct function *function)
{
	bytes_put_uleb(out, (function->library ? FUNCTION_IS_LIBRARY_CALL : 0) |
				    (function->source_file ? FUNCTION_HAS_SOURCE : 0) |
				    (function->hook_offset ? FUNCTION_HAS_HOOK_OFFSET : 0) |
				    (function->source_base_length ? FUNCTION_HAS_SOURCE_BASE : 0));
	bytes_put_uleb(out, function->module);
	bytes_put_uleb(out, function->address);
	bytes_put_uleb(out, function->size);
	bytes_put_string(out, function->name);
	bytes_put_string(out, function->file);
	if (function->library)
		bytes_put_string(out, function->library);
	if (function->source_file) {
		bytes_put_string(out, function->source_file);
		bytes_put_uleb(out, function->source_line);
	}
	if (function->hook_offset)
		bytes_put_uleb(out, function->hook_offset);
	if (function->source_base_length)
		bytes_put_uleb(out, function->source_base_length);
}

static void put_arc(byte_vec *out, const struct arc *arc)
{
	bytes_put_uleb(out, arc->is_tail_call ? ARC_IS_TAIL_CALL : 0);
	bytes_put_uleb(out, arc->function);
	bytes_put_uleb(out, (uint32_t)(arc->caller_module + 1));
	bytes_put_uleb(out, arc->return_address);
}

static void put_task(byte_vec *out, const struct task *task)
{
	bytes_put_uleb(out, task->is_forked ? TASK_IS_FORKED : 0);
	bytes_put_uleb(out, (uint32_t)task->tid);
	bytes_put_uleb(out, (uint32_t)task->pid);
	bytes_put_uleb(out, (uint32_t)task->parent_pid);
	bytes_put_uleb(out, task->process);
	bytes_put_uleb(out, task->executable);
	bytes_put_string(out, task->name);
}

void record_put_item(byte_vec *out, const struct catalog *catalog, enum catalog_table table,
		     uint32_t index, bool is_new)
{
	size_t start = record_begin(out, (enum record_type)(RECORD_MODULE + table));

	bytes_put_uleb(out, is_new ? 0 : index + 1ULL);
	switch (table) {
	case CATALOG_MODULES:
		put_module(out, &catalog->modules.items[index]);
		break;
	case CATALOG_FUNCTIONS:
		put_function(out, &catalog->functions.items[index]);
		break;
	case CATALOG_ARCS:
		put_arc(out, &catalog->arcs.items[index]);
		break;
	case CATALOG_TASKS:
		put_task(out, &catalog->tasks.items[index]);
		break;
	}
	record_end(out, start);
}

static uint32_t take_below(struct cursor *in, uint64_t limit)
{
	uint64_t number = cursor_uleb(in);

	in->failed |= number >= limit;
	return (uint32_t)number;
}

static uint32_t take_u32(struct cursor *in)
{
	return take_below(in, 1ULL << 32);
}

static const char *take_string(struct cursor *in, struct catalog *catalog)
{
	return catalog_keep_string(catalog, cursor_string(in));
}

static struct module take_module(struct cursor *in, struct catalog *catalog)
{
	uint64_t flags = cursor_uleb(in);
	struct module module = { .has_build_id = flags & MODULE_HAS_BUILD_ID,
				 .is_executable = flags & MODULE_IS_EXECUTABLE };

	module.machine = (uint16_t)take_below(in, UINT16_MAX + 1);
	module.load_bias = cursor_uleb(in);
	module.path = take_string(in, catalog);
	module.identity = take_string(in, catalog);
	return module;
}

static struct function take_function(struct cursor *in, struct catalog *catalog)
{
	uint64_t flags = cursor_uleb(in);
	struct function function = { .module = take_below(in, catalog->modules.count) };

	function.address = cursor_uleb(in);
	function.size = take_u32(in);
	function.name = take_string(in, catalog);
	function.file = take_string(in, catalog);
	if (flags & FUNCTION_IS_LIBRARY_CALL)
		function.library = take_string(in, catalog);
	if (flags & FUNCTION_HAS_SOURCE) {
		function.source_file = take_string(in, catalog);
		function.source_line = take_u32(in);
	}
	if (flags & FUNCTION_HAS_HOOK_OFFSET)
		function.hook_offset = take_u32(in);
	if (flags & FUNCTION_HAS_SOURCE_BASE)
		function.source_base_length = take_u32(in);
	in->failed |= !function_has_valid_source(&function);
	return function;
}

static struct arc take_arc(struct cursor *in, const struct catalog *catalog)
{
	struct arc arc = { .is_tail_call = cursor_uleb(in) & ARC_IS_TAIL_CALL };

	arc.function = take_below(in, catalog->functions.count);
	arc.caller_module = take_below(in, catalog->modules.count + 1) - 1;
	arc.return_address = cursor_uleb(in);
	return arc;
}

static struct task take_task(struct cursor *in, struct catalog *catalog)
{
	struct task task = { .is_forked = cursor_uleb(in) & TASK_IS_FORKED };

	task.tid = (int32_t)take_u32(in);
	task.pid = (int32_t)take_u32(in);
	task.parent_pid = (int32_t)take_u32(in);
	task.process = take_u32(in);
	task.executable = take_below(in, catalog->modules.count);
	task.name = take_string(in, catalog);
	return task;
}

#define TAKE_ITEM(in, table, take) \
	({ \
		uint32_t replaced = take_below(in, (table)->count + 1); \
		__auto_type item = take; \
		if (!(in)->failed) \
			(void)(replaced ? (table)->items[replaced - 1] = item : \
					  VEC_PUSH(table, item)); \
	})

bool record_take_item(struct cursor *fields, enum catalog_table table, struct catalog *catalog)
{
	switch (table) {
	case CATALOG_MODULES:
		TAKE_ITEM(fields, &catalog->modules, take_module(fields, catalog));
		break;
	case CATALOG_FUNCTIONS:
		TAKE_ITEM(fields, &catalog->functions, take_function(fields, catalog));
		break;
	case CATALOG_ARCS:
		TAKE_ITEM(fields, &catalog->arcs, take_arc(fields, catalog));
		break;
	case CATALOG_TASKS:
		TAKE_ITEM(fields, &catalog->tasks, take_task(fields, catalog));
		break;
	}
	return !fields->failed;
}

void record_put_placement(byte_vec *out, const struct placement *placement)
{
	size_t start = record_begin(out, RECORD_PLACEMENT);

	bytes_put_uleb(out, placement->process);
	bytes_put_uleb(out, placement->module);
	bytes_put_uleb(out, placement->load_bias);
	record_end(out, start);
}

bool record_take_placement(struct cursor *fields, struct catalog *catalog)
{
	struct placement placement = { .process = take_u32(fields) };

	placement.module = take_below(fields, catalog->modules.count);
	placement.load_bias = cursor_uleb(fields);
	if (!fields->failed)
		catalog_place_module(catalog, placement);
	return !fields->failed;
}

void chunk_entry_put(byte_vec *out, const struct chunk_entry *entry,
		     const struct chunk_entry *previous)
{
	bytes_put_uleb(out, entry->flags);
	bytes_put_uleb(out, entry->task);
	bytes_put_uleb(out, entry->offset - previous->offset);
	bytes_put_uleb(out, entry->size);
	bytes_put_uleb(out, entry->first_ticks - previous->last_ticks);
	bytes_put_uleb(out, entry->last_ticks - entry->first_ticks);
	bytes_put_uleb(out, entry->events);
	bytes_put_uleb(out, entry->calls);
	bytes_put_uleb(out, entry->min_depth);
}

bool chunk_entry_take(struct cursor *in, struct chunk_entry *entry)
{
	entry->flags = take_u32(in);
	entry->task = take_u32(in);
	entry->offset += cursor_uleb(in);
	entry->size = take_u32(in);
	entry->first_ticks = entry->last_ticks + cursor_uleb(in);
	entry->last_ticks = entry->first_ticks + cursor_uleb(in);
	entry->events = take_below(in, CHUNK_EVENT_LIMIT + 1);
	entry->calls = take_below(in, entry->events + 1ULL);
	entry->min_depth = take_u32(in);
	return !in->failed && entry->first_ticks <= entry->last_ticks;
}
