#include "utils/optimise/trial/outcome.h"

#include <stdio.h>

#include "utils/optimise/trial/process.h"
#include "utils/optimise/trial/workspace.h"

/* Of a line that differs: how much is shown, and how much of that comes before the difference. */
#define SHOWN_BYTES 60
#define LEADING_BYTES 30

static const char *const stream_names[] = { "stdout", "stderr" };

static const char *stream_path(size_t stream)
{
	return stream ? process_errors_path() : process_output_path();
}

struct outcome outcome_take(int status, struct written *written)
{
	struct outcome outcome = { .status = status,
				   .streams = { hash_of_file(stream_path(0)),
						hash_of_file(stream_path(1)) } };

	written_take(written, &outcome.files);
	return outcome;
}

void outcome_free(struct outcome *outcome)
{
	string_map_free(&outcome->files);
}

static uint64_t value_of(const struct part *part, const struct outcome *outcome)
{
	if (part->kind == PART_STATUS)
		return outcome->status;
	if (part->kind != PART_FILE)
		return outcome->streams[part->kind - PART_STDOUT];
	const uint64_t *hash = string_map_find(&outcome->files, part->path);

	return hash ? *hash : 0;
}

static void list_parts(struct expectation *expectation, const struct outcome *outcome)
{
	for (enum part_kind kind = PART_STATUS; kind < PART_FILE; kind++)
		VEC_PUSH(&expectation->parts, { .kind = kind });
	VEC_FOR_EACH (file, &outcome->files.entries)
		VEC_PUSH(&expectation->parts,
			 { .kind = PART_FILE,
			   .path = string_map_at(&expectation->paths, file->key)->key });
}

void expectation_set(struct expectation *expectation, const struct outcome *outcome, size_t number)
{
	if (!expectation->parts.count)
		list_parts(expectation, outcome);
	VEC_FOR_EACH (part, &expectation->parts)
		part->value = value_of(part, outcome);
	for (size_t i = 0; i < COUNT_OF(stream_names); i++) {
		expectation->streams[i] = workspace_path("%s-%zu", stream_names[i], number);
		rename(stream_path(i), expectation->streams[i]);
	}
}

void expectation_free(struct expectation *expectation)
{
	VEC_FREE(&expectation->parts);
	string_map_free(&expectation->paths);
}

struct part *expectation_check(const struct expectation *expectation, const struct outcome *outcome)
{
	VEC_FOR_EACH (part, &expectation->parts) {
		if (!part->is_unsteady && part->value != value_of(part, outcome))
			return part;
	}
	return NULL;
}

struct line_reader {
	FILE *file;
	char *line;
	size_t capacity;
	ssize_t length; /* -1 past the end */
};

static void line_reader_close(struct line_reader *reader)
{
	if (reader->file)
		fclose(reader->file);
	free(reader->line);
}

static void read_line(struct line_reader *reader)
{
	reader->length =
		reader->file ? getline(&reader->line, &reader->capacity, reader->file) : -1;
}

static char *excerpt(const struct line_reader *reader, size_t column)
{
	if (reader->length < 0)
		return copy_string("the end");
	const char *start = reader->line + column - MIN(column, LEADING_BYTES);
	size_t length = strcspn(start, "\n");

	return format_string("'%s%.*s%s'", start > reader->line ? "..." : "",
			     (int)MIN(length, SHOWN_BYTES), start,
			     length > SHOWN_BYTES ? "..." : "");
}

static char *describe_stream(const char *name, const char *expected_path, const char *path)
{
	__attribute__((cleanup(
		line_reader_close))) struct line_reader expected = { .file = fopen(expected_path,
										   "re") },
							actual = { .file = fopen(path, "re") };
	size_t number = 0, column = 0;

	do {
		read_line(&expected);
		read_line(&actual);
		number++;
	} while (actual.length >= 0 && actual.length == expected.length &&
		 !memcmp(actual.line, expected.line, actual.length));
	while ((ssize_t)column < MIN(actual.length, expected.length) &&
	       actual.line[column] == expected.line[column])
		column++;
	AUTO_FREE char *was = excerpt(&expected, column), *is = excerpt(&actual, column);

	return format_string("line %zu of %s is %s instead of %s", number, name, is, was);
}

char *expectation_describe(const struct expectation *expectation, const struct part *part,
			   const struct outcome *outcome)
{
	if (part->kind == PART_FILE)
		return format_string(value_of(part, outcome) ? "the file %s has other contents" :
							       "the file %s was not written",
				     part->path);
	if (part->kind != PART_STATUS) {
		size_t stream = part->kind - PART_STDOUT;

		return describe_stream(stream_names[stream], expectation->streams[stream],
				       stream_path(stream));
	}
	AUTO_FREE char *was = process_status_text((int)part->value);
	AUTO_FREE char *is = process_status_text(outcome->status);
	AUTO_FREE char *said = outcome->streams[1] == expectation->parts.items[PART_STDERR].value ?
				       NULL :
				       process_last_words();

	return format_string("it ends with %s instead of %s%s%s", is, was, said ? ": " : "",
			     said ?: "");
}
