/* Reads, checks and decompresses chunks on a thread of its own, in the order that they are asked
 * for. */
#pragma once

#include "utils/trace/format/chunk.h"

/* So many may have been asked for and not taken. */
#define UNPACKER_CHUNKS 8

struct unpacker;

/* Of a trace's events file. NULL if no thread can be started. */
struct unpacker *unpacker_start(int events, uint32_t trace_id);
void unpacker_free(struct unpacker *unpacker);

void unpacker_ask(struct unpacker *unpacker, const uint64_t *offsets, size_t count);
/*
 * Waits for the oldest one asked for, and exchanges it for `chunk`. False if there is none, or it
 * is damaged or not that at `offset`.
 */
bool unpacker_take(struct unpacker *unpacker, uint64_t offset, struct chunk *chunk);
