#include "utils/profile/files/yaml_stream.h"

#include "utils/profile/files/reader.h"

/* libyaml slows down with depth, and a profile is nested seven deep. */
#define DEEPEST_UNKNOWN_VALUE 32

struct error *yaml_stream_open(struct yaml_stream *stream, const char *text)
{
	*stream = (struct yaml_stream){ .text = text };
	if (!yaml_parser_initialize(&stream->yaml))
		return error_errno("cannot start libyaml");
	yaml_parser_set_input_string(&stream->yaml, (const uint8_t *)text, strlen(text));
	return NULL;
}

void yaml_stream_close(struct yaml_stream *stream)
{
	yaml_event_delete(&stream->event);
	yaml_parser_delete(&stream->yaml);
}

size_t yaml_stream_line(const struct yaml_stream *stream)
{
	return stream->event.start_mark.line + 1;
}

struct error *error_at_line(size_t line, struct error *error)
{
	return error_hint(error_wrap(error, "line %zu", line), "correct or remove it");
}

struct error *yaml_stream_advance(struct yaml_stream *stream)
{
	yaml_event_delete(&stream->event);
	if (yaml_parser_parse(&stream->yaml, &stream->event))
		return NULL;

	const yaml_parser_t *yaml = &stream->yaml;
	size_t line = yaml->problem_mark.line + 1;

	/* An encoding error comes with a byte offset only. */
	for (size_t i = 0; yaml->error == YAML_READER_ERROR && i < yaml->problem_offset; i++)
		line += stream->text[i] == '\n';
	return error_at_line(
		line, error_new("not YAML: %s", yaml->problem ? yaml->problem : "too large"));
}

struct error *yaml_stream_expect(const struct yaml_stream *stream, yaml_event_type_t type,
				 const char *what)
{
	return stream->event.type == type ?
		       NULL :
		       error_at_line(yaml_stream_line(stream), error_new("expected %s", what));
}

const char *yaml_stream_text(const struct yaml_stream *stream)
{
	return (const char *)stream->event.data.scalar.value;
}

static struct error *skip_value(struct yaml_stream *stream)
{
	for (int depth = 0;;) {
		yaml_event_type_t type = stream->event.type;

		depth += (type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT) -
			 (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT);
		if (depth > DEEPEST_UNKNOWN_VALUE)
			return error_at_line(yaml_stream_line(stream),
					     error_new("a value is nested too deeply"));
		if (!depth)
			return NULL;
		TRY(yaml_stream_advance(stream));
	}
}

struct error *yaml_stream_mapping(struct yaml_stream *stream, const struct yaml_key *keys,
				  void *object)
{
	size_t line = yaml_stream_line(stream);
	unsigned seen = 0;

	TRY(yaml_stream_expect(stream, YAML_MAPPING_START_EVENT, "keys with values"));
	for (;;) {
		const struct yaml_key *key = keys;

		TRY(yaml_stream_advance(stream));
		if (stream->event.type == YAML_MAPPING_END_EVENT)
			break;
		TRY(yaml_stream_expect(stream, YAML_SCALAR_EVENT, "a key"));
		while (key->name && strcmp(key->name, yaml_stream_text(stream)) != 0)
			key++;
		seen |= 1U << (key - keys);
		TRY(yaml_stream_advance(stream));
		TRY(key->name ? key->read(stream, (char *)object + key->offset) :
				skip_value(stream));
	}
	for (const struct yaml_key *key = keys; key->name; key++)
		if (key->is_required && !(seen >> (key - keys) & 1))
			return error_at_line(line, error_new("the entry lacks '%s'", key->name));
	return NULL;
}

struct error *yaml_stream_list(struct yaml_stream *stream, yaml_value_reader *read_item, void *list)
{
	if (stream->event.type == YAML_SCALAR_EVENT && !*yaml_stream_text(stream))
		return NULL;
	TRY(yaml_stream_expect(stream, YAML_SEQUENCE_START_EVENT, "a list"));
	for (;;) {
		TRY(yaml_stream_advance(stream));
		if (stream->event.type == YAML_SEQUENCE_END_EVENT)
			return NULL;
		TRY(read_item(stream, list));
	}
}

struct error *yaml_stream_number(struct yaml_stream *stream, void *number)
{
	TRY(yaml_stream_expect(stream, YAML_SCALAR_EVENT, "a number"));
	if (parse_unsigned(yaml_stream_text(stream), 0, number))
		return NULL;
	return error_at_line(
		yaml_stream_line(stream),
		error_new("'%s' is not a number of up to 64 bits", yaml_stream_text(stream)));
}

struct error *yaml_stream_word_has(struct yaml_stream *stream, const char *part, bool *has)
{
	TRY(yaml_stream_expect(stream, YAML_SCALAR_EVENT, "a word"));
	*has |= strcasestr(yaml_stream_text(stream), part) != NULL;
	return NULL;
}
