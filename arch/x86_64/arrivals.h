/*
 * Finds the ways by which control can arrive in the first bytes of functions. Decoding all of a
 * large program takes ten seconds, so this scans its bytes for anything that would be such a
 * branch, and decodes only around those that a caller asks about.
 */
#pragma once

#include "arch/x86_64/reader.h"

/* How many bytes of each function are watched: endbr64, its own jump, and hops for two others. */
#define WATCHED_SIZE (ENDBR_SIZE + 3 * JUMP_SIZE)

enum arrival_kind {
	ARRIVAL_BRANCH,
	ARRIVAL_CALL,
	ARRIVAL_INDIRECT, /* through a table or pointer, or from code that cannot be decoded */
};

struct arrival {
	uint64_t target;
	enum arrival_kind kind;
	struct x86_instruction branch; /* unless it is indirect */
};

typedef VEC(struct arrival) arrival_vec;

struct arrivals;

struct arrivals *x86_arrivals_scan(struct x86_reader *reader,
				   const struct prologue_request *request);
void x86_arrivals_free(struct arrivals *arrivals);

/*
 * Replaces `out` with the arrivals from `start` up to `end`, which lie in the watched bytes of
 * `function`. Calls and tail calls of it, and pointers to it, are left out.
 */
void x86_arrivals_in(struct arrivals *arrivals, const struct elf_function *function, uint64_t start,
		     uint64_t end, arrival_vec *out);

/* Whether something calls the function directly, as far as the bytes tell. */
bool x86_is_called(const struct arrivals *arrivals, const struct elf_function *function);
/* Whether a conditional branch of another function leads to it, as to a cold part. */
bool x86_is_branched_to(struct arrivals *arrivals, const struct elf_function *function);
