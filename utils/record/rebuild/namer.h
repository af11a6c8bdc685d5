/* Turns the guests' module handles and addresses into the catalog's modules, functions and arcs. */
#pragma once

#include "utils/record/rebuild/frame.h"
#include "utils/record/transport/request_server.h"

/* An address, in terms that hold for any process. It has no padding, so it can be compared whole.
 */
struct code_place {
	uint32_t module; /* a handle */
	uint32_t is_thunk; /* then `address` is an offset into the module's area */
	uint64_t address; /* as in the ELF file */
};

struct call_places {
	struct code_place site, caller;
};

struct named_call {
	struct call_places key;
	struct frame_start start;
};

/* Set the first two fields, and zero the rest. */
struct namer {
	struct request_server *server; /* with none, every module is unknown */
	struct catalog *catalog;
	struct map modules; /* handle -> index */
	VEC(struct named_call) calls; /* in the order first seen */
	struct map call_indexes; /* the hash of a key -> its index there */
	struct map sites; /* handle and offset of a thunk -> its flags and function */
	u32_vec capture_ids; /* by function, from its last call */
	VEC(const struct capture *) captures; /* by id; spares the server's lock */
	struct map symbols; /* handle -> struct module_symbols */
};

void namer_free(struct namer *namer);
/* NO_INDEX for a handle that was never given out. */
uint32_t namer_module(struct namer *namer, uint32_t handle, bool is_executable);
/* Each process keeps a `next_place` of its own, which starts at 0. */
struct frame_start namer_call(struct namer *namer, const struct call_places *places,
			      size_t *next_place);
/* These give NULL for what is not known. */
struct elf_file *namer_open_file(const struct namer *namer, uint32_t handle);
const char *namer_symbol(struct namer *namer, uint32_t handle, uint64_t address);
const struct capture *namer_fetch_capture(struct namer *namer, uint32_t id);

static inline const struct capture *namer_capture(struct namer *namer, uint32_t id)
{
	return (id < namer->captures.count ? namer->captures.items[id] : NULL) ?:
		       namer_fetch_capture(namer, id);
}
