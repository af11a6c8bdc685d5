/* Indirect branches are looked up as they run, in the table of edges that also counts them. */
#pragma once

#include "arch/x86_64/blocks/writer.h"

/* What leads from a probe to its rarer path, and back. */
struct probe {
	size_t misses[3];
	uint64_t end;
	int32_t depth;
	uint8_t target_offset; /* into the stack */
};

void push_target(struct writer *writer, const struct x86_instruction *branch);
/* Counts the edge, and replaces the target on the stack by its copy. */
struct probe emit_probe(struct writer *writer, const struct x86_instruction *branch);
/* Comes after the jump that follows the probe. */
void emit_probe_miss(struct writer *writer, const struct x86_instruction *branch,
		     const struct probe *probe);

void emit_indirect_jump(struct writer *writer, const struct x86_instruction *jump);
/* The same for a function that needs_landings, each of whose instructions follows a landing. */
void emit_jump_to_landing(struct writer *writer, const struct x86_instruction *jump);
void emit_landing(struct writer *writer);

void emit_shim(struct writer *writer);
