/*
 * Reads YAML into structs by tables of keys, one event at a time: a large program's profile would
 * not fit in memory as a document. Errors start with the number of the line.
 */
#pragma once

#include <yaml.h>

#include "utils/base/error.h"

struct yaml_stream {
	const char *text;
	yaml_parser_t yaml;
	yaml_event_t event; /* the current one */
};

/* Starts at the first event of a value, and stops at its last. */
typedef struct error *yaml_value_reader(struct yaml_stream *stream, void *member);

/* A table of up to 31 of these ends with one that has no name. Other keys are skipped. */
struct yaml_key {
	const char *name;
	yaml_value_reader *read;
	size_t offset; /* of the member */
	bool is_required;
};

struct error *yaml_stream_open(struct yaml_stream *stream, const char *text);
void yaml_stream_close(struct yaml_stream *stream);

struct error *yaml_stream_advance(struct yaml_stream *stream);
struct error *yaml_stream_expect(const struct yaml_stream *stream, yaml_event_type_t type,
				 const char *what);
/* Of the current event, which for the text must be a scalar. */
size_t yaml_stream_line(const struct yaml_stream *stream);
const char *yaml_stream_text(const struct yaml_stream *stream);

struct error *yaml_stream_mapping(struct yaml_stream *stream, const struct yaml_key *keys,
				  void *object);
struct error *yaml_stream_list(struct yaml_stream *stream, yaml_value_reader *read_item,
			       void *list);
yaml_value_reader yaml_stream_number; /* uint64_t */
/* Sets `has` if the value is a word that holds `part`. */
struct error *yaml_stream_word_has(struct yaml_stream *stream, const char *part, bool *has);

/* Adds the line and the remedy. */
struct error *error_at_line(size_t line, struct error *error);
