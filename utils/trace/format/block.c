#define ZSTD_STATIC_LINKING_ONLY /* for the name of one parameter */
#include "utils/trace/format/block.h"

#include <endian.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "utils/trace/format/format.h"

#define SMALLEST_WORTH_COMPRESSING 128
#define ZSTD_BEST_RATIO 32768
#define LARGE_STREAM (96 * KIB)
#define POOR_RATIO 10
#define STREAMS_BETWEEN_TRIES 31

struct __attribute__((packed)) block_header {
	uint32_t size;
	uint64_t checksum;
};
_Static_assert(sizeof(struct block_header) == BLOCK_HEADER_SIZE, "part of the format");

static uint64_t checksum_of(struct block_place place, const void *body, size_t size)
{
	return XXH3_64bits(body, size) ^ ((uint64_t)place.id << 32) ^ place.offset;
}

void block_put(byte_vec *out, struct block_place place, const void *body, size_t size)
{
	struct block_header header = { htole32((uint32_t)size),
				       htole64(checksum_of(place, body, size)) };

	VEC_APPEND(out, &header, sizeof(header));
	VEC_APPEND(out, body, size);
}

bool read_exactly(int fd, void *bytes, size_t size, uint64_t offset)
{
	return offset <= INT64_MAX && pread(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

uint64_t size_of_file(int fd)
{
	struct stat status;

	return fstat(fd, &status) ? 0 : (uint64_t)status.st_size;
}

bool block_read(int fd, struct block_place place, byte_vec *body)
{
	struct block_header header;

	if (!read_exactly(fd, &header, sizeof(header), place.offset))
		return false;
	size_t size = le32toh(header.size);
	uint64_t start = place.offset + sizeof(header);

	/* A damaged size must not cost memory. */
	if (size > BLOCK_SIZE_LIMIT || (size > body->capacity && start + size > size_of_file(fd)))
		return false;
	VEC_RESERVE(body, size);
	body->count = size;
	return read_exactly(fd, body->items, size, start) &&
	       checksum_of(place, body->items, size) == le64toh(header.checksum);
}

void codec_free(struct codec *codec)
{
	for (size_t i = 0; i < STREAM_CODINGS; i++)
		ZSTD_freeCCtx(codec->compressors[i]);
	ZSTD_freeDCtx(codec->decompressor);
	VEC_FREE(&codec->scratch);
	*codec = (struct codec){ 0 };
}

static ZSTD_CCtx *new_compressor(enum stream_coding coding)
{
	ZSTD_CCtx *context = ZSTD_createCCtx();

	if (!context)
		return NULL;
	ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
	if (coding == STREAM_SKEWED) {
		/* The lowest level hardly looks for matches, which leaves just the Huffman code. */
		ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, ZSTD_minCLevel());
		ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, ZSTD_HASHLOG_MIN);
		ZSTD_CCtx_setParameter(context, ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
	}
	return context;
}

/* Into the scratch buffer. Returns `size` if that would save nothing. */
static size_t compress(struct codec *codec, enum stream_coding coding, const void *bytes,
		       size_t size)
{
	if (size < SMALLEST_WORTH_COMPRESSING)
		return size;
	if (!codec->compressors[coding])
		codec->compressors[coding] = new_compressor(coding);
	if (!codec->compressors[coding])
		return size;
	VEC_RESERVE(&codec->scratch, ZSTD_compressBound(size));
	size_t stored = ZSTD_compress2(codec->compressors[coding], codec->scratch.items,
				       codec->scratch.capacity, bytes, size);

	return ZSTD_isError(stored) ? size : MIN(stored, size);
}

/* Short matches take most of the recorder's time, for which a program with that many values waits.
 */
static size_t compress_either_way(struct codec *codec, const void *bytes, size_t size)
{
	if (size >= LARGE_STREAM && codec->skewed_streams) {
		codec->skewed_streams--;
		return compress(codec, STREAM_SKEWED, bytes, size);
	}
	size_t stored = compress(codec, STREAM_REPEATS, bytes, size);

	if (size >= LARGE_STREAM && stored > size / POOR_RATIO)
		codec->skewed_streams = STREAMS_BETWEEN_TRIES;
	return stored;
}

void stream_put(byte_vec *out, struct codec *codec, enum stream_coding coding, const void *bytes,
		size_t size)
{
	size_t stored = coding == STREAM_EITHER ? compress_either_way(codec, bytes, size) :
						  compress(codec, coding, bytes, size);

	bytes_put_uleb(out, size);
	bytes_put_uleb(out, stored);
	VEC_APPEND(out, stored == size ? bytes : codec->scratch.items, stored);
}

bool stream_take(struct cursor *in, struct codec *codec, byte_vec *out)
{
	uint64_t size = cursor_uleb(in);
	uint64_t stored = cursor_uleb(in);
	const uint8_t *bytes = cursor_bytes(in, stored);

	if (in->failed || size > BLOCK_SIZE_LIMIT || size > stored * ZSTD_BEST_RATIO)
		return false;
	out->count = 0;
	if (stored == size) {
		VEC_APPEND(out, bytes, (size_t)size);
		return true;
	}
	if (!codec->decompressor)
		codec->decompressor = ZSTD_createDCtx();
	VEC_RESERVE(out, (size_t)size);
	out->count = (size_t)size;
	return codec->decompressor &&
	       ZSTD_decompressDCtx(codec->decompressor, out->items, out->count, bytes,
				   (size_t)stored) == size;
}
