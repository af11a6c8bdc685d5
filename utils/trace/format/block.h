/*
 * The two wrappings of everything in a trace. A block is bytes behind their size and checksum, and
 * a stream is bytes that may be compressed.
 */
#pragma once

#include <zstd.h>

#include "utils/base/bytes.h"

#define BLOCK_HEADER_SIZE 12

/* 0 if it cannot be told. */
uint64_t size_of_file(int fd);
bool read_exactly(int fd, void *bytes, size_t size, uint64_t offset);

/* The checksum covers the trace's id and the block's place, so a misplaced block is damaged. */
struct block_place {
	uint32_t id;
	uint64_t offset;
};

void block_put(byte_vec *out, struct block_place place, const void *body, size_t size);
/* False if the block is cut short or damaged. `body` may be reused from call to call. */
bool block_read(int fd, struct block_place place, byte_vec *body);

enum stream_coding {
	STREAM_REPEATS, /* for data that repeats itself */
	STREAM_SKEWED, /* for data that only has likelier bytes: several times faster */
	STREAM_CODINGS,
	STREAM_EITHER =
		STREAM_CODINGS, /* the first, unless there is much of it and that pays little */
};

/* Zeroed to begin with. For one thread at a time. */
struct codec {
	unsigned skewed_streams; /* of STREAM_EITHER, before the other coding is tried again */
	ZSTD_CCtx *compressors[STREAM_CODINGS];
	ZSTD_DCtx *decompressor;
	byte_vec scratch;
};

void codec_free(struct codec *codec);

void stream_put(byte_vec *out, struct codec *codec, enum stream_coding coding, const void *bytes,
		size_t size);
/* Replaces the contents of `out`. False if the stream is damaged. */
bool stream_take(struct cursor *in, struct codec *codec, byte_vec *out);
