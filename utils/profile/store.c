/*
 * Tables are stored by column, which compresses well and lets a later version add columns and
 * tables that this one skips. One description of each table drives both directions.
 */
#include "utils/profile/store.h"

#include "utils/base/bytes.h"

enum column_kind {
	NUMBER,
	DELTA, /* a number that is close to the one in the row before */
	FLAG,
	STRING,
	OPTIONAL_STRING,
	MODULE,
	OPTIONAL_MODULE,
	FUNCTION,
	OPTIONAL_FUNCTION,
};

struct column {
	enum column_kind kind;
	size_t offset;
	size_t size;
};

#define COLUMN(kind, type, member) \
	{ \
		kind, offsetof(struct type, member), sizeof(((struct type *)0)->member) \
	}

struct header {
	unsigned contents;
	uint64_t processes;
	uint64_t sequence_hash_limit;
};

static const struct column header_columns[] = {
	COLUMN(NUMBER, header, contents),
	COLUMN(NUMBER, header, processes),
	COLUMN(NUMBER, header, sequence_hash_limit),
};

static const struct column module_columns[] = {
	COLUMN(STRING, module, path),	     COLUMN(STRING, module, identity),
	COLUMN(NUMBER, module, machine),     COLUMN(FLAG, module, has_build_id),
	COLUMN(FLAG, module, is_executable), COLUMN(NUMBER, module, load_bias),
};

static const struct column function_columns[] = {
	COLUMN(MODULE, function, module),
	COLUMN(DELTA, function, address),
	COLUMN(NUMBER, function, size),
	COLUMN(STRING, function, name),
	COLUMN(STRING, function, file),
	COLUMN(OPTIONAL_STRING, function, library),
	COLUMN(OPTIONAL_STRING, function, source_file),
	COLUMN(NUMBER, function, source_line),
	COLUMN(NUMBER, function, hook_offset),
	COLUMN(NUMBER, function, source_base_length),
};

static const struct column stats_columns[] = {
	COLUMN(NUMBER, function_stats, calls),
	COLUMN(NUMBER, function_stats, timed_calls),
	COLUMN(NUMBER, function_stats, total),
	COLUMN(NUMBER, function_stats, nested_total),
	COLUMN(NUMBER, function_stats, self),
	COLUMN(NUMBER, function_stats, total_range.min),
	COLUMN(NUMBER, function_stats, total_range.max),
	COLUMN(NUMBER, function_stats, self_range.min),
	COLUMN(NUMBER, function_stats, self_range.max),
	COLUMN(NUMBER, function_stats, processes),
	COLUMN(NUMBER, function_stats, first_position_sum),
	COLUMN(NUMBER, function_stats, estimated_calls),
	COLUMN(NUMBER, function_stats, instructions),
	COLUMN(NUMBER, function_stats, wait),
	COLUMN(NUMBER, function_stats, self_wait),
};

static const struct column call_columns[] = {
	COLUMN(OPTIONAL_FUNCTION, profile_call, caller),
	COLUMN(FUNCTION, profile_call, callee),
	COLUMN(OPTIONAL_MODULE, profile_call, site_module),
	COLUMN(FLAG, profile_call, is_tail_call),
	COLUMN(DELTA, profile_call, return_address),
	COLUMN(NUMBER, profile_call, count),
	COLUMN(NUMBER, profile_call, total),
	COLUMN(NUMBER, profile_call, self),
};

static const struct column block_columns[] = {
	COLUMN(MODULE, profile_block, module),
	COLUMN(DELTA, profile_block, address),
	COLUMN(NUMBER, profile_block, size),
	COLUMN(NUMBER, profile_block, count),
};

static const struct column branch_columns[] = {
	COLUMN(MODULE, profile_branch, module),
	COLUMN(DELTA, profile_branch, from),
	COLUMN(DELTA, profile_branch, to),
	COLUMN(NUMBER, profile_branch, count),
	COLUMN(NUMBER, profile_branch, mispredictions),
};

static const struct column annotation_columns[] = {
	COLUMN(MODULE, profile_annotation, module),
	COLUMN(NUMBER, profile_annotation, kind),
	COLUMN(DELTA, profile_annotation, address),
	COLUMN(NUMBER, profile_annotation, value),
};

/* The order is part of the format: add to the end. The sequences come before all of these. */
enum table_id {
	HEADER,
	MODULES,
	FUNCTIONS,
	STATS,
	CALLS,
	BLOCKS,
	BRANCHES,
	ANNOTATIONS,
	SAMPLES, /* from here on, a profile may lack them */
	TABLE_COUNT
};

#define TABLE(type, columns, optional_count) \
	{ \
		sizeof(struct type), columns, COUNT_OF(columns), optional_count \
	}

static const struct table {
	size_t row_size;
	const struct column *columns;
	size_t column_count;
	size_t optional_count; /* numbers at the end, which read as 0 if a profile lacks them */
} tables[TABLE_COUNT] = {
	[HEADER] = TABLE(header, header_columns, 0),
	[MODULES] = TABLE(module, module_columns, 0),
	[FUNCTIONS] = TABLE(function, function_columns, 2),
	[STATS] = TABLE(function_stats, stats_columns, 4),
	[CALLS] = TABLE(profile_call, call_columns, 0),
	[BLOCKS] = TABLE(profile_block, block_columns, 0),
	[BRANCHES] = TABLE(profile_branch, branch_columns, 0),
	[ANNOTATIONS] = TABLE(profile_annotation, annotation_columns, 0),
	[SAMPLES] = TABLE(profile_block, block_columns, 0),
};

static void put_part(byte_vec *out, byte_vec *part)
{
	bytes_put_uleb(out, part->count);
	VEC_APPEND(out, part->items, part->count);
	part->count = 0;
}

static struct cursor take_part(struct cursor *input)
{
	uint64_t size = cursor_uleb(input);
	const uint8_t *bytes = cursor_bytes(input, size);

	return cursor_of(bytes, input->failed ? 0 : size);
}

static void put_cell(byte_vec *out, const struct column *column, const void *cell,
		     uint64_t *previous)
{
	if (column->kind == STRING || column->kind == OPTIONAL_STRING) {
		const char *text = *(const char *const *)cell;

		if (column->kind == OPTIONAL_STRING)
			bytes_put_uleb(out, text != NULL);
		if (text)
			bytes_put_string(out, text);
		return;
	}

	uint64_t value = 0;

	memcpy(&value, cell, column->size);
	if (column->kind == NUMBER || column->kind == FLAG)
		bytes_put_uleb(out, value);
	else
		bytes_put_sleb(out, (int64_t)(value - *previous));
	*previous = value;
}

static void put_table(byte_vec *out, enum table_id id, const void *rows, size_t count)
{
	const struct table *table = &tables[id];
	AUTO_VEC byte_vec part = { 0 };

	bytes_put_uleb(out, count);
	bytes_put_uleb(out, table->column_count);
	for (size_t i = 0; i < table->column_count; i++) {
		const struct column *column = &table->columns[i];
		uint64_t previous = 0;

		for (size_t row = 0; row < count; row++)
			put_cell(&part, column,
				 (const char *)rows + row * table->row_size + column->offset,
				 &previous);
		put_part(out, &part);
	}
}

/* Processes mostly repeat each other, so 0 means "what followed this function last time". */
static void put_sequences(byte_vec *out, const struct profile *profile)
{
	AUTO_FREE uint32_t *followers = NEW_ARRAY(uint32_t, profile->stats.count + 1);
	AUTO_VEC byte_vec part = { 0 };

	VEC_FOR_EACH (sequence, &profile->sequences) {
		uint32_t previous = 0;

		bytes_put_uleb(&part, sequence->weight);
		bytes_put_uleb(&part, sequence->functions.count);
		VEC_FOR_EACH (function, &sequence->functions) {
			uint32_t number = *function + 1;

			bytes_put_uleb(&part, followers[previous] == number ? 0 : number);
			previous = followers[previous] = number;
		}
	}
	put_part(out, &part);
}

void profile_encode(const struct profile *profile, byte_vec *out)
{
	const struct catalog *catalog = profile->catalog;
	struct header header = { profile->contents & ~PROFILE_CONTEXTS, profile->processes,
				 profile->sequence_hash_limit };

	put_sequences(out, profile);
	put_table(out, HEADER, &header, 1);
	put_table(out, MODULES, catalog->modules.items, catalog->modules.count);
	put_table(out, FUNCTIONS, catalog->functions.items, catalog->functions.count);
	put_table(out, STATS, profile->stats.items, profile->stats.count);
	put_table(out, CALLS, profile->calls.items, profile->calls.count);
	put_table(out, BLOCKS, profile->blocks.items, profile->blocks.count);
	put_table(out, BRANCHES, profile->branches.items, profile->branches.count);
	put_table(out, ANNOTATIONS, profile->annotations.items, profile->annotations.count);
	if (profile->samples.count)
		put_table(out, SAMPLES, profile->samples.items, profile->samples.count);
}

void profile_save(const struct profile *profile, struct trace_writer *writer)
{
	AUTO_VEC byte_vec bytes = { 0 };

	profile_encode(profile, &bytes);
	trace_writer_section(writer,
			     profile->contents & PROFILE_OWN_TIMES ? OWN_PROFILE_SECTION :
								     PROFILE_SECTION,
			     bytes.items, bytes.count);
}

static bool is_valid(const struct profile *profile, enum column_kind kind, uint64_t value)
{
	if (value == NO_INDEX && (kind == OPTIONAL_MODULE || kind == OPTIONAL_FUNCTION))
		return true;
	if (kind == MODULE || kind == OPTIONAL_MODULE)
		return value < profile->catalog->modules.count;
	if (kind == FUNCTION || kind == OPTIONAL_FUNCTION)
		return value < profile->catalog->functions.count;
	return kind != FLAG || value <= 1;
}

static bool take_cell(const struct profile *profile, struct cursor *input,
		      const struct column *column, void *cell, uint64_t *value)
{
	if (column->kind == STRING || column->kind == OPTIONAL_STRING) {
		bool is_present = column->kind == STRING || cursor_uleb(input);

		*(const char **)cell = is_present ? cursor_string(input) : NULL;
		return !input->failed;
	}
	if (column->kind == NUMBER || column->kind == FLAG)
		*value = cursor_uleb(input);
	else
		*value += (uint64_t)cursor_sleb(input);
	memcpy(cell, value, column->size);
	return !input->failed && is_valid(profile, column->kind, *value);
}

/* False if the row repeats a module or function, which would shift the numbers of the rest. */
static bool add_row(struct profile *profile, enum table_id id, const void *row, size_t index)
{
	const struct header *header = row;

	switch (id) {
	case HEADER:
		profile->contents = header->contents & ~PROFILE_CONTEXTS;
		profile->processes = header->processes;
		profile_limit_sequences(profile, header->sequence_hash_limit);
		return true;
	case MODULES:
		return profile_add_module(profile, row) == index;
	case FUNCTIONS:
		return function_has_valid_source(row) &&
		       profile_add_function(profile, row) == index;
	case STATS:
		if (index >= profile->stats.count)
			return false;
		profile_add_stats(profile, index, row);
		return true;
	case CALLS:
		profile_add_call(profile, row);
		return true;
	case BLOCKS:
		profile_add_block(profile, row);
		return true;
	case SAMPLES:
		profile_add_sample(profile, row);
		return true;
	case BRANCHES:
		profile_add_branch(profile, row);
		return true;
	default:
		profile_add_annotation(profile, row);
		return true;
	}
}

static bool take_table(struct profile *profile, struct cursor *input, enum table_id id)
{
	const struct table *table = &tables[id];
	uint64_t row_count = cursor_uleb(input), column_count = cursor_uleb(input);
	AUTO_FREE struct cursor *columns = NEW_ARRAY(struct cursor, table->column_count);
	AUTO_FREE uint64_t *values = NEW_ARRAY(uint64_t, table->column_count);
	AUTO_FREE char *row = allocate_zeroed(1, table->row_size);

	for (uint64_t i = 0; i < column_count && !input->failed; i++) {
		struct cursor part = take_part(input);

		if (i < table->column_count)
			columns[i] = part;
	}
	size_t taken_count =
		(size_t)MIN(MAX(column_count, table->column_count - table->optional_count),
			    table->column_count);

	for (uint64_t index = 0; index < row_count; index++) {
		for (size_t i = 0; i < taken_count; i++)
			if (!take_cell(profile, &columns[i], &table->columns[i],
				       row + table->columns[i].offset, &values[i]))
				return false;
		if (!add_row(profile, id, row, index))
			return false;
	}
	return !input->failed;
}

static bool take_sequences(struct profile *profile, struct cursor input)
{
	AUTO_FREE uint32_t *followers = NEW_ARRAY(uint32_t, profile->stats.count + 1);
	AUTO_VEC u32_vec functions = { 0 };

	while (cursor_left(&input)) {
		uint64_t weight = cursor_uleb(&input), count = cursor_uleb(&input);
		uint32_t previous = 0;

		if (!weight || !count || count > profile->stats.count)
			return false;
		for (functions.count = 0; functions.count < count;) {
			uint64_t number = cursor_uleb(&input) ?: followers[previous];

			if (input.failed || !number || number > profile->stats.count)
				return false;
			previous = followers[previous] = number;
			VEC_PUSH(&functions, previous - 1);
		}
		profile_add_sequence(profile, functions.items, functions.count, weight);
	}
	return true;
}

struct error *profile_decode(const uint8_t *bytes, size_t size, struct profile **out)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	struct cursor input = cursor_of(bytes, size);
	struct cursor sequences = take_part(&input);
	bool is_sound = true;

	for (enum table_id id = 0; id < TABLE_COUNT && is_sound; id++)
		is_sound =
			(id >= SAMPLES && !cursor_left(&input)) || take_table(profile, &input, id);
	if (!is_sound || !take_sequences(profile, sequences))
		return error_new("its profile is damaged; record it again");
	*out = TAKE(profile);
	return NULL;
}
