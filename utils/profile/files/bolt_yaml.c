/*
 * Reads BOLT's YAML. Calls name their callees by a number that may come later, so the functions are
 * first collected and then added.
 */
#include <inttypes.h>

#include "utils/profile/files/reader.h"
#include "utils/profile/files/yaml_stream.h"

#define KNOWN_VERSION 1
#define ABSENT UINT64_MAX

/* A call or a successor. */
struct link {
	uint64_t target; /* fid or bid */
	uint64_t offset;
	uint64_t count;
	uint64_t mispredictions;
};

typedef VEC(struct link) link_vec;

struct block {
	uint64_t id, instructions, hash, count, events;
	link_vec calls, successors;
	size_t line;
};

struct body {
	uint64_t function, id, hash, count, block_count;
	VEC(struct block) blocks;
	size_t line;
};

struct parser {
	struct file_reader *reader;
	struct yaml_stream stream;
	bool has_samples;
	VEC(struct body) bodies;
	struct map functions; /* by fid */
};

#define NUMBER(name, type, member, is_required) \
	{ \
		name, yaml_stream_number, offsetof(struct type, member), is_required \
	}

static struct parser *parser_of(struct yaml_stream *stream)
{
	return CONTAINER_OF(stream, struct parser, stream);
}

static struct error *read_link(struct yaml_stream *stream, const char *target_key, link_vec *links)
{
	const struct yaml_key keys[] = {
		NUMBER(target_key, link, target, true),
		NUMBER("cnt", link, count, true),
		NUMBER("mis", link, mispredictions, false),
		NUMBER("off", link, offset, false),
		{ 0 },
	};

	VEC_PUSH(links, (struct link){ 0 });
	return yaml_stream_mapping(stream, keys, &VEC_LAST(links));
}

static struct error *read_call(struct yaml_stream *stream, void *calls)
{
	return read_link(stream, "fid", calls);
}

static struct error *read_calls(struct yaml_stream *stream, void *calls)
{
	return yaml_stream_list(stream, read_call, calls);
}

static struct error *read_successor(struct yaml_stream *stream, void *successors)
{
	return read_link(stream, "bid", successors);
}

static struct error *read_successors(struct yaml_stream *stream, void *successors)
{
	return yaml_stream_list(stream, read_successor, successors);
}

static struct error *read_block(struct yaml_stream *stream, void *object)
{
	static const struct yaml_key keys[] = {
		NUMBER("bid", block, id, true),
		NUMBER("insns", block, instructions, false),
		NUMBER("hash", block, hash, false),
		NUMBER("exec", block, count, false),
		NUMBER("events", block, events, false),
		{ "calls", read_calls, offsetof(struct block, calls), false },
		{ "succ", read_successors, offsetof(struct block, successors), false },
		{ 0 },
	};
	struct body *body = object;

	VEC_PUSH(&body->blocks, (struct block){ .line = yaml_stream_line(stream) });
	return yaml_stream_mapping(stream, keys, &VEC_LAST(&body->blocks));
}

static struct error *read_blocks(struct yaml_stream *stream, void *body)
{
	return yaml_stream_list(stream, read_block, body);
}

/* BOLT appends "(*N)" to the name of a function that has N names. */
static struct error *read_name(struct yaml_stream *stream, void *function)
{
	TRY(yaml_stream_expect(stream, YAML_SCALAR_EVENT, "a name"));

	const char *suffix = strstr(yaml_stream_text(stream), "(*");
	AUTO_FREE char *name = copy_prefix(yaml_stream_text(stream),
					   suffix ? (size_t)(suffix - yaml_stream_text(stream)) :
						    strlen(yaml_stream_text(stream)));

	if (!*name)
		return error_at_line(yaml_stream_line(stream), error_new("the name is empty"));
	*(uint64_t *)function = file_reader_function(parser_of(stream)->reader, name);
	return NULL;
}

static struct error *read_function(struct yaml_stream *stream, void *unused)
{
	static const struct yaml_key keys[] = {
		{ "name", read_name, offsetof(struct body, function), true },
		NUMBER("fid", body, id, true),
		NUMBER("hash", body, hash, false),
		NUMBER("exec", body, count, true),
		NUMBER("nblocks", body, block_count, true),
		{ "blocks", read_blocks, 0, false },
		{ 0 },
	};
	struct parser *parser = parser_of(stream);

	(void)unused;
	VEC_PUSH(&parser->bodies, (struct body){ .line = yaml_stream_line(stream) });

	struct body *body = &VEC_LAST(&parser->bodies);

	TRY(yaml_stream_mapping(stream, keys, body));
	if (body->block_count > MOST_NUMBERED_BLOCKS)
		return error_at_line(body->line, error_new("nblocks is beyond the limit of %d",
							   MOST_NUMBERED_BLOCKS));

	uint64_t *known = map_find(&parser->functions, body->id);

	if (known && *known != body->function)
		return error_at_line(
			body->line,
			error_new("fid %" PRIu64 " is another function's too", body->id));
	*map_at(&parser->functions, body->id) = body->function;
	return NULL;
}

static struct error *read_functions(struct yaml_stream *stream, void *unused)
{
	return yaml_stream_list(stream, read_function, unused);
}

static struct error *read_version(struct yaml_stream *stream, void *unused)
{
	uint64_t version;

	(void)unused;
	TRY(yaml_stream_number(stream, &version));
	if (version == KNOWN_VERSION)
		return NULL;
	return error_new("line %zu: profile-version %" PRIu64
			 " is unknown; write the profile with a BOLT that uses version %d",
			 yaml_stream_line(stream), version, KNOWN_VERSION);
}

struct header {
	bool has_samples, counts_cycles, counts_branches, numbers_by_address, uses_xxh3;
};

static struct error *read_flag(struct yaml_stream *stream, void *has_samples)
{
	return yaml_stream_word_has(stream, "sample", has_samples);
}

static struct error *read_flags(struct yaml_stream *stream, void *has_samples)
{
	return yaml_stream_list(stream, read_flag, has_samples);
}

static struct error *read_events(struct yaml_stream *stream, void *object)
{
	struct header *header = object;

	TRY(yaml_stream_word_has(stream, "cycles", &header->counts_cycles));
	TRY(yaml_stream_word_has(stream, "instructions", &header->counts_cycles));
	return yaml_stream_word_has(stream, "branches", &header->counts_branches);
}

static struct error *read_order(struct yaml_stream *stream, void *numbers_by_address)
{
	return yaml_stream_word_has(stream, "false", numbers_by_address);
}

static struct error *read_hash_function(struct yaml_stream *stream, void *uses_xxh3)
{
	return yaml_stream_word_has(stream, "xxh3", uses_xxh3);
}

static struct error *read_header(struct yaml_stream *stream, void *header)
{
	static const struct yaml_key keys[] = {
		{ "profile-version", read_version, 0, true },
		{ "profile-flags", read_flags, offsetof(struct header, has_samples), false },
		{ "profile-events", read_events, 0, false },
		{ "dfs-order", read_order, offsetof(struct header, numbers_by_address), false },
		{ "hash-func", read_hash_function, offsetof(struct header, uses_xxh3), false },
		{ 0 },
	};

	return yaml_stream_mapping(stream, keys, header);
}

static struct file_place place_in(const struct body *body, uint64_t block, uint64_t offset)
{
	uint32_t size = numbered_block_size(body->block_count);

	if (block >= body->block_count || offset >= size)
		return (struct file_place){ body->function, NO_INDEX };
	return (struct file_place){ body->function, NUMBERED_BLOCKS_START + block * size + offset };
}

/* `id` is ABSENT for calls whose block is unknown. */
static void add_calls(struct parser *parser, const struct body *body, uint64_t id,
		      const link_vec *calls)
{
	VEC_FOR_EACH (call, calls) {
		const uint64_t *callee = map_find(&parser->functions, call->target);
		struct file_place from = place_in(body, id, call->offset);
		struct file_place to = { callee ? *callee : NO_INDEX, 0 };

		if (call->count && callee)
			file_reader_call(parser->reader, from, to.function, call->count);
		if (call->count && from.offset != NO_INDEX)
			file_reader_branch(parser->reader, from, to, call->count,
					   call->mispredictions);
	}
}

static struct error *add_block(struct parser *parser, const struct body *body,
			       const struct block *block)
{
	struct file_reader *reader = parser->reader;
	struct file_place start = place_in(body, block->id, 0);
	uint64_t address = file_reader_address(reader, start);

	profile_add_block(reader->profile,
			  &(struct profile_block){
				  reader->module, numbered_block_size(body->block_count), address,
				  parser->has_samples ? block->events : block->count });
	file_reader_annotation(reader, ANNOTATION_BOLT_BLOCK_HASH, address, block->hash);
	file_reader_annotation(reader, ANNOTATION_BOLT_INSTRUCTIONS, address, block->instructions);
	add_calls(parser, body, block->id, &block->calls);
	VEC_FOR_EACH (successor, &block->successors) {
		if (successor->target >= body->block_count)
			return error_at_line(block->line,
					     error_new("successor %" PRIu64 " is not below nblocks",
						       successor->target));
		reader->profile->contents |= PROFILE_BRANCHES;
		if (successor->count)
			file_reader_branch(reader, start, place_in(body, successor->target, 0),
					   successor->count, successor->mispredictions);
	}
	return NULL;
}

/*
 * perf2bolt gives the blocks that BOLT added around a promoted call the hash 0 and the number of
 * another block, whose counts they are not. A function with nblocks 0 has no blocks at all.
 */
static struct error *add_blocks(struct parser *parser, const struct body *body)
{
	AUTO_MAP struct map hashed = { 0 };

	VEC_FOR_EACH (block, &body->blocks)
		if (block->hash)
			map_at(&hashed, block->id);
	VEC_FOR_EACH (block, &body->blocks) {
		if (!body->block_count || (!block->hash && map_find(&hashed, block->id)))
			add_calls(parser, body, ABSENT, &block->calls);
		else if (block->id < body->block_count)
			TRY(add_block(parser, body, block));
		else
			return error_at_line(
				block->line,
				error_new("bid %" PRIu64 " is not below nblocks", block->id));
	}
	if (body->block_count && !body->blocks.count)
		return add_block(parser, body, &(struct block){ .count = body->count });
	return NULL;
}

static struct error *add_profile(struct parser *parser, const struct header *header)
{
	struct file_reader *reader = parser->reader;
	unsigned style = BOLT_STYLE_YAML | (header->numbers_by_address ? 0 : BOLT_STYLE_DFS_ORDER) |
			 (header->uses_xxh3 ? 0 : BOLT_STYLE_STD_HASH);

	parser->has_samples = header->has_samples;
	reader->profile->contents |=
		PROFILE_COUNTS | (header->has_samples ? PROFILE_BLOCKS : PROFILE_CALLS);
	profile_add_agreed_annotation(
		reader->profile,
		(struct profile_annotation){ reader->module, ANNOTATION_BOLT_STYLE, 0, style });
	if (header->has_samples && (header->counts_cycles || header->counts_branches))
		file_reader_annotation(reader, ANNOTATION_SAMPLED_EVENT, 0,
				       header->counts_cycles ? SAMPLED_CYCLES : SAMPLED_BRANCHES);
	VEC_FOR_EACH (body, &parser->bodies) {
		struct profile_annotation annotation = {
			reader->module, ANNOTATION_BOLT_BLOCK_COUNT,
			file_reader_address(reader, (struct file_place){ body->function, 0 }),
			body->block_count
		};

		file_reader_ran(reader, body->function, body->count);
		if (body->block_count)
			profile_add_agreed_annotation(reader->profile, annotation);
		annotation.kind = ANNOTATION_BOLT_HASH;
		annotation.value = body->hash;
		if (body->hash)
			profile_add_agreed_annotation(reader->profile, annotation);
		TRY(add_blocks(parser, body));
	}
	return NULL;
}

static void forget_functions(struct parser *parser)
{
	VEC_FOR_EACH (body, &parser->bodies) {
		VEC_FOR_EACH (block, &body->blocks) {
			VEC_FREE(&block->calls);
			VEC_FREE(&block->successors);
		}
		VEC_FREE(&body->blocks);
	}
	VEC_FREE(&parser->bodies);
	map_free(&parser->functions);
}

/* Files that were concatenated are several documents, each with numbers of its own. */
static struct error *read_documents(struct parser *parser)
{
	static const struct yaml_key keys[] = {
		{ "header", read_header, 0, true },
		{ "functions", read_functions, 0, true },
		{ 0 },
	};

	for (;;) {
		struct header header = { 0 };

		TRY(yaml_stream_advance(&parser->stream));
		if (parser->stream.event.type == YAML_STREAM_END_EVENT)
			return NULL;
		if (parser->stream.event.type != YAML_DOCUMENT_START_EVENT)
			continue;
		bool has_start_mark = !parser->stream.event.data.document_start.implicit;

		TRY(yaml_stream_advance(&parser->stream));
		TRY(yaml_stream_mapping(&parser->stream, keys, &header));
		TRY(yaml_stream_advance(&parser->stream));
		/* BOLT writes both marks, and most cuts leave good YAML. */
		if (has_start_mark && parser->stream.event.data.document_end.implicit)
			return error_new(
				"line %zu: the profile is cut short, since it does not end with '...'; write it again, or add that line to use what is there",
				yaml_stream_line(&parser->stream));
		TRY(add_profile(parser, &header));
		forget_functions(parser);
	}
}

struct error *read_bolt_yaml(struct file_reader *reader)
{
	struct parser parser = { .reader = reader };

	TRY(yaml_stream_open(&parser.stream, reader->text.next));

	struct error *error = read_documents(&parser);

	forget_functions(&parser);
	yaml_stream_close(&parser.stream);
	return error;
}
