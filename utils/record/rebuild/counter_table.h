/* The recorder's side of the table behind one ring: see utils/protocol/counters.h. */
#pragma once

#include "utils/base/vec.h"
#include "utils/protocol/counters.h"

#define TABLE_SIZES 4
#define COUNTER_LIMIT (COUNTERS_SIZE / COUNTER_SIZE / 4 * 3)

struct counted_call {
	uint64_t key;
	uint64_t settled; /* passed on, or timed after all */
	uint32_t arc; /* NO_INDEX for a library call that the function's own entry counts */
	uint32_t caller;
	uint32_t places[TABLE_SIZES]; /* in the table: it may get another each time that grows */
	uint8_t place_count;
	bool is_inherited;
	bool is_asleep; /* as far as the recorder has seen */
};

/* Set the ring, and zero the rest. */
struct counter_table {
	struct ring *ring;
	size_t size;
	VEC(struct counted_call) calls;
	u32_vec owners; /* by place; a search of the table itself would take the thread's lines */
	bool has_stragglers; /* which got no place when it grew */
};

/* These two give NULL if the key is not there, and if there is no room for it. */
struct counted_call *counter_table_find(const struct counter_table *table, uint64_t key);
struct counted_call *counter_table_add(struct counter_table *table, struct counted_call call);
void counter_table_prefetch(const struct counter_table *table, uint64_t key);

/* Acquires the head that the counted entries had. */
uint64_t counter_table_count(const struct counter_table *table, const struct counted_call *call);
/* When a call that has been counted woke its counter, or 0 if that call was timed. */
uint64_t counter_table_waking_time(const struct counter_table *table,
				   const struct counted_call *call);

/* The thread no longer comes to any of the keys. The second also gives the memory back. */
void counter_table_empty(struct counter_table *table);
void counter_table_free(struct counter_table *table);
