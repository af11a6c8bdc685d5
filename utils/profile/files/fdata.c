/*
 * Reads fdata more leniently than BOLT does: blank lines, any white space, either order of the two
 * markers, no final newline, and files that were simply concatenated.
 */
#include <ctype.h>

#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/profile/files/reader.h"

#define BRANCH_FIELDS 8
#define MEMORY_FIELDS 7
#define SAMPLE_FIELDS 4
#define LAST_CODE_KIND 2
#define LAST_MEMORY_KIND 5

struct fdata_reader {
	struct file_reader *reader;
	string_vec fields; /* of the current line */
	bool has_samples; /* "no_lbr" was seen */
	size_t memory_lines;
};

/* A backslash makes the next character part of a name. */
static void split_fields(char *line, string_vec *fields)
{
	fields->count = 0;
	for (char *next = line; *(next += strspn(next, " \t"));) {
		char *end = next;

		VEC_PUSH(fields, next);
		while (*next && *next != ' ' && *next != '\t') {
			next += next[0] == '\\' && next[1];
			*end++ = *next++;
		}
		next += *next != '\0';
		*end = '\0';
	}
}

static struct error *read_count(const char *field, uint64_t *count)
{
	if (parse_unsigned(field, 10, count))
		return NULL;
	return error_new("the count '%s' is not a decimal number of up to 64 bits", field);
}

/* Three fields: the kind, the name and the offset. */
static struct error *read_place(struct file_reader *reader, const char *const *fields,
				struct file_place *place)
{
	uint64_t kind, offset;

	if (!parse_unsigned(fields[0], 10, &kind) || kind > LAST_CODE_KIND)
		return error_new("the kind '%s' is not 0, 1 or 2", fields[0]);
	if (!parse_unsigned(fields[2], 16, &offset))
		return error_new("the offset '%s' is not a hex number", fields[2]);
	if (kind && offset >= NUMBERED_BLOCKS_START)
		return error_new("the offset %s lies beyond the limit of %llu MiB for a function",
				 fields[2], NUMBERED_BLOCKS_START / MIB);
	*place = kind ? (struct file_place){ file_reader_function(reader, fields[1]), offset } :
			(struct file_place){ NO_INDEX, 0 };
	return NULL;
}

static struct error *read_branch(struct file_reader *reader, const char *const *fields)
{
	struct file_place from, to;
	uint64_t mispredictions, count;

	TRY(read_place(reader, fields, &from));
	TRY(read_place(reader, fields + 3, &to));
	TRY(read_count(fields[6], &mispredictions));
	TRY(read_count(fields[7], &count));
	reader->profile->contents |= PROFILE_COUNTS | PROFILE_CALLS;
	if (!count)
		return NULL;

	bool is_call = to.function != NO_INDEX && !to.offset;

	file_reader_ran(reader, from.function, 0);
	file_reader_ran(reader, to.function, is_call ? count : 0);
	if (is_call)
		file_reader_call(reader, from, to.function, count);
	else if (from.function == to.function && to.function != NO_INDEX)
		reader->profile->contents |= PROFILE_BRANCHES;
	if (from.function != NO_INDEX || to.offset)
		file_reader_branch(reader, from, to, count, mispredictions);
	return NULL;
}

static struct error *read_sample(struct file_reader *reader, const char *const *fields)
{
	struct file_place place;
	uint64_t count;

	TRY(read_place(reader, fields, &place));
	TRY(read_count(fields[3], &count));
	reader->profile->contents |= PROFILE_COUNTS | PROFILE_BLOCKS;
	if (!count || place.function == NO_INDEX)
		return NULL;
	file_reader_ran(reader, place.function, place.offset ? 0 : count);
	profile_add_block(reader->profile,
			  &(struct profile_block){ .module = reader->module,
						   .address = file_reader_address(reader, place),
						   .count = count });
	return NULL;
}

static void read_events(struct fdata_reader *fdata)
{
	fdata->has_samples = true;
	VEC_FOR_EACH (event, &fdata->fields) {
		if (strstr(*event, "cycles") || strstr(*event, "instructions"))
			file_reader_annotation(fdata->reader, ANNOTATION_SAMPLED_EVENT, 0,
					       SAMPLED_CYCLES);
		else if (strstr(*event, "branches"))
			file_reader_annotation(fdata->reader, ANNOTATION_SAMPLED_EVENT, 0,
					       SAMPLED_BRANCHES);
	}
}

static bool is_memory_access(const string_vec *fields)
{
	uint64_t kind;

	return fields->count == MEMORY_FIELDS && parse_unsigned(fields->items[0], 10, &kind) &&
	       kind > LAST_CODE_KIND && kind <= LAST_MEMORY_KIND;
}

static struct error *read_line(struct fdata_reader *fdata)
{
	const char *const *fields = fdata->fields.items;
	size_t count = fdata->fields.count;
	size_t expected = fdata->has_samples ? SAMPLE_FIELDS : BRANCH_FIELDS;

	if (!count || *fields[0] == '#')
		return NULL;
	if (strcmp(fields[0], "no_lbr") == 0)
		read_events(fdata);
	else if (strcmp(fields[0], "boltedcollection") == 0 && count == 1)
		file_reader_annotation(fdata->reader, ANNOTATION_FROM_BOLTED, 0, true);
	else if (is_memory_access(&fdata->fields))
		fdata->memory_lines++;
	else if (count != expected)
		return error_new("it has %zu field%s, but fdata %s no_lbr has %zu", count,
				 count == 1 ? "" : "s", fdata->has_samples ? "with" : "without",
				 expected);
	else
		return (fdata->has_samples ? read_sample : read_branch)(fdata->reader, fields);
	return NULL;
}

struct error *read_fdata(struct file_reader *reader)
{
	struct fdata_reader fdata = { .reader = reader };
	const byte_vec *bytes = &reader->text.bytes;
	bool ends_in_number = bytes->count && isdigit(VEC_LAST(bytes));
	struct error *error = NULL;

	for (char *line; !error && (line = text_file_line(&reader->text));) {
		split_fields(line, &fdata.fields);
		error = read_line(&fdata);
	}
	VEC_FREE(&fdata.fields);
	/* The format has no end mark, so this is the only sign of a cut. */
	if (!error && ends_in_number)
		log_warning("line %zu of the fdata has no newline, so the file may be cut short",
			    reader->text.line_number);
	if (!error && fdata.memory_lines)
		log_warning("left out %zu lines of fdata that count memory accesses",
			    fdata.memory_lines);
	return error_hint(error_wrap(error, "line %zu", reader->text.line_number),
			  "correct or remove the line");
}
