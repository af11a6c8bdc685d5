/*
 * For --mode=blocks: what is known of a module whose branches are all counted, and what a port adds
 * to count them. doc/blocks.md gives the methods. One thread at a time may use a map.
 */
#pragma once

#include "arch/arch.h"
#include "utils/protocol/plan_blocks.h"

struct block_request {
	struct module_code code; /* what it points to must outlive the copy */
	/* By function, SKIP_NONE or why it runs in place. The map adds its own reasons. */
	uint8_t *reasons;
	u64_vec block_starts; /* that no branch need show, such as an address map's */
	u64_vec dropped_calls; /* they are neither made nor counted */
	bool leaves_system_calls; /* the functions that make one run in place */
	bool may_lose_patches; /* so a thread in the copy must need none of them */
};

/* The addresses of the module's code, and what counting it takes. */
struct block_map_size {
	uint64_t start;
	uint64_t end;
	uint64_t code_size;
	uint64_t counters;
	uint64_t indirect_branches;
	bool has_variant; /* see plan_blocks.h */
};

enum branch_kind {
	BRANCH_JUMP, /* or a fall-through */
	BRANCH_CALL,
	BRANCH_INFLOW, /* from code that is not counted, or by an exception; `from` is 0 */
	BRANCH_RESUME, /* a call returned to the middle of its block */
};

struct counted_branch {
	uint64_t to; /* 0 if outside the module */
	uint64_t from; /* the start of the instruction */
	uint64_t count;
	uint8_t kind;
	uint8_t size; /* of the instruction */
	bool counts_every_arrival; /* so the other branches to the same place are part of its count
				    */
};

typedef VEC(struct counted_branch) counted_branch_vec;

/* One byte of these for each byte of code. */
enum mark {
	MARK_INSTRUCTION = 1 << 0,
	MARK_BLOCK = 1 << 1,
	MARK_ENTRANCE = 1 << 2, /* a function's start or a landing pad: it needs a springboard */
	MARK_RETURN = 1 << 3, /* follows a call: it needs a springboard */
	MARK_SPRINGBOARD = 1 << 4, /* a jump to a counter, for control that no branch has counted */
	MARK_DROPPED = 1 << 5, /* a call that is not to be made */
	MARK_OF_PORT = 1 << 6,
};

/* The function of the same index in the module's symbols. */
struct counted_function {
	uint64_t address;
	uint64_t code_end; /* cut short if another function starts inside it */
	uint64_t end; /* with the padding after it, if the port takes that */
	uint32_t first_counter;
	uint32_t counter_count;
	uint8_t reason; /* enum skip_reason */
	bool is_fragment;
	/* These are for a port that copies the function. */
	bool has_indirect_jump;
	bool has_other_exits; /* its caller may be returned to by code that is not its copy */
	bool needs_landings; /* the whole red zone may be in use when an indirect jump leads here */
};

/* A port embeds it in its own state. */
struct block_map {
	const struct block_counting *port;
	struct module_code code;
	struct block_map_size size;
	uint8_t *marks;
	VEC(struct counted_function) functions;
};

struct block_counting {
	uint64_t largest_code; /* that an area can have */
	/* Sets the marks, the functions' reasons and counters, and the sizes. */
	struct block_map *(*make_map)(const struct block_request *request);
	void (*free_map)(struct block_map *map);
	/* Writes the area's code and the patches. `header` has its fields about the lanes. */
	void (*emit)(struct block_map *map, struct plan_blocks header, struct emitter *emitter);
	/* Appends what each of the function's counters counts, in their order. */
	void (*list_counters)(struct block_map *map, const struct counted_function *function,
			      counted_branch_vec *branches);
	/* Sets the kind and size of the instruction at branch->from. False if it is no such branch.
	 */
	bool (*describe_indirect_branch)(struct block_map *map, struct counted_branch *branch);
};

extern const struct block_counting x86_64_block_counting, aarch64_block_counting;

/* NULL if no function can be counted. Free it with port->free_map(). */
struct block_map *block_map_new(const struct block_counting *port,
				const struct block_request *request);

/* The rest is for the ports. This lists the functions, and fails if the code is too large. */
bool block_map_start(struct block_map *map, const struct block_request *request, uint64_t largest);
/* Once the instructions are marked: adds what the request and the module's tables say. */
void block_map_apply_request(struct block_map *map, const struct block_request *request);
void block_map_release(struct block_map *map);

/* The function that holds the address, in its padding or not, or NULL. */
struct counted_function *block_map_function_at(const struct block_map *map, uint64_t address);
/* Marks those that start an instruction. */
void block_map_mark_all(struct block_map *map, const u64_vec *addresses, uint8_t marks);

static inline bool block_map_spans(const struct block_map *map, uint64_t address)
{
	return address >= map->size.start && address < map->size.end;
}

/* The address may also be the end of the code. */
static inline uint8_t *marks_at(const struct block_map *map, uint64_t address)
{
	return &map->marks[address - map->size.start];
}

static inline void block_map_mark(struct block_map *map, uint64_t address, uint8_t marks)
{
	if (block_map_spans(map, address))
		*marks_at(map, address) |= marks;
}

/* Where a call that does not return is followed by an entrance, control came by the entrance. */
static inline bool is_return_springboard(uint8_t marks)
{
	return (marks & (MARK_SPRINGBOARD | MARK_RETURN | MARK_ENTRANCE)) ==
	       (MARK_SPRINGBOARD | MARK_RETURN);
}

/* A call may return twice or never, so the instructions after it have a count of their own. */
static inline enum branch_kind kind_of_return(const struct block_map *map, uint64_t address)
{
	return *marks_at(map, address) & MARK_BLOCK ? BRANCH_JUMP : BRANCH_RESUME;
}

/* `function` may be NULL. Its first reason stays. */
static inline void leave_in_place(struct counted_function *function, enum skip_reason reason)
{
	if (function && !function->reason)
		function->reason = reason;
}
