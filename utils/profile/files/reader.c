#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <sys/stat.h>

#include "utils/base/text.h"
#include "utils/profile/files/reader.h"

#define SIZE_LIMIT (4 * GIB)
/* The same for every file, so that their functions merge. */
#define MODULE_NAME "BOLT profile"
#define DIGITS "0123456789"

uint32_t numbered_block_size(uint32_t block_count)
{
	return NUMBERED_BLOCKS_START / MAX(block_count, 1);
}

bool parse_unsigned(const char *text, int base, uint64_t *value)
{
	bool has_prefix = text[0] == '0' && tolower((unsigned char)text[1]) == 'x';
	char *end;

	if (!isxdigit((unsigned char)*text))
		return false;
	errno = 0;
	*value = strtoull(text, &end, base ? base : has_prefix ? 16 : 10);
	return !*end && !errno;
}

/*
 * A local function is "name/N" or "name/file/N". It is kept as its name and the rest, less the
 * usual "/1" after a file, so that it reads and matches like a traced one.
 */
uint32_t file_reader_function(struct file_reader *reader, const char *bolt_name)
{
	const char *first = strchr(bolt_name, '/'), *last = strrchr(bolt_name, '/');

	if (!first || first == bolt_name || !last[1] || last[1 + strspn(last + 1, DIGITS)])
		return profile_add_named_function(reader->profile, reader->module, bolt_name, "");

	AUTO_FREE char *name = copy_prefix(bolt_name, (size_t)(first - bolt_name));
	AUTO_FREE char *file = copy_string(first == last ? first : first + 1);
	char *number = strchr(file, '/');

	if (number != file && strcmp(number, "/1") == 0)
		*number = '\0';
	return profile_add_named_function(reader->profile, reader->module, name, file);
}

char *profile_file_bolt_name(const struct function *function)
{
	const char *file = function->file;

	if (!*file || *file == '/')
		return format_string("%s%s", function->name, file);
	return format_string("%s/%s%s", function->name, file, strchr(file, '/') ? "" : "/1");
}

uint64_t file_reader_address(const struct file_reader *reader, struct file_place place)
{
	if (place.function == NO_INDEX)
		return PROFILE_NOWHERE;
	return reader->profile->catalog->functions.items[place.function].address + place.offset;
}

void file_reader_ran(struct file_reader *reader, uint32_t function, uint64_t calls)
{
	if (function == NO_INDEX)
		return;

	struct function_stats stats = {
		.calls = calls,
		.processes = !reader->profile->stats.items[function].processes,
	};

	profile_add_stats(reader->profile, function, &stats);
}

void file_reader_branch(struct file_reader *reader, struct file_place from, struct file_place to,
			uint64_t count, uint64_t mispredictions)
{
	profile_add_branch(reader->profile,
			   &(struct profile_branch){ .module = reader->module,
						     .from = file_reader_address(reader, from),
						     .to = file_reader_address(reader, to),
						     .count = count,
						     .mispredictions = mispredictions });
}

void file_reader_call(struct file_reader *reader, struct file_place from, uint32_t callee,
		      uint64_t count)
{
	bool has_site = from.function != NO_INDEX && from.offset != NO_INDEX;

	profile_add_call(
		reader->profile,
		&(struct profile_call){
			.caller = from.function,
			.callee = callee,
			.site_module = has_site ? reader->module : NO_INDEX,
			.return_address = has_site ? file_reader_address(reader, from) + 1 : 0,
			.count = count,
		});
}

void file_reader_annotation(struct file_reader *reader, enum profile_annotation_kind kind,
			    uint64_t address, uint64_t value)
{
	if (value)
		profile_add_annotation(
			reader->profile,
			&(struct profile_annotation){ reader->module, kind, address, value });
}

static bool is_yaml(const char *text)
{
	while (*(text += strspn(text, " \t\r\n")) == '#')
		text += strcspn(text, "\r\n");
	return text_starts_with(text, "---") || text_starts_with(text, "%YAML") ||
	       text_starts_with(text, "header:") || text_starts_with(text, "functions:");
}

bool profile_is_file(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

struct error *profile_file_read(const char *path, struct profile *into)
{
	struct module module = { MODULE_NAME, "", EM_NONE, .is_executable = true };
	struct file_reader reader = { into, .module = profile_add_module(into, &module) };
	struct error *error = text_file_open(path, SIZE_LIMIT, &reader.text);

	if (!error) {
		error = is_yaml(reader.text.next) ? read_bolt_yaml(&reader) : read_fdata(&reader);
		error = error_wrap(error, "%s", path);
	}
	text_file_close(&reader.text);
	if (!error && !into->catalog->functions.count)
		return error_new(
			"%s holds no counts; name a recording, or an fdata or YAML profile of a run that did some work",
			path);
	return error;
}
