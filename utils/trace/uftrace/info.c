/* The info file: a binary header, then lines of "key:value" and "group:key=value". */
#include <inttypes.h>

#include "utils/base/bytes.h"
#include "utils/base/file.h"
#include "utils/base/text.h"
#include "utils/trace/format/directory.h"
#include "utils/trace/uftrace/data.h"

#define FEATURE_KERNEL (1 << 2)
#define FEATURE_RELATIVE_SYMBOLS (1 << 5)
#define FORMAT_VERSION 4
#define HEADER_SIZE 40
#define INFO_SIZE_LIMIT (64 * MIB)

static const struct {
	const char *key;
	const char *info;
	const char *suffix;
} copied_run_info[] = {
	{ "uftrace_version", INFO_VERSION, "" },
	{ "record_date", INFO_RECORDED_ON, "" },
	{ "cmdline", INFO_COMMAND_LINE, "" },
	{ "cpuinfo:desc", INFO_CPU, "" },
	{ "meminfo", INFO_MEMORY, "" },
	{ "loadinfo", INFO_LOAD, " (1 / 5 / 15 min)" },
	{ "osinfo:kernel", INFO_KERNEL, "" },
	{ "osinfo:hostname", INFO_HOSTNAME, "" },
	{ "osinfo:distro", INFO_DISTRO, "" },
	{ "exename", INFO_PROGRAM, "" },
	{ "argspec", INFO_ARGUMENTS, "" },
	{ "retspec", INFO_RETURN_VALUES, "" },
	{ "pattern_type", INFO_PATTERN, "" },
	{ "elapsed_time", INFO_ELAPSED, "" },
	{ "usageinfo:ctxsw", INFO_CONTEXT_SWITCHES, "" },
	{ "usageinfo:maxrss", INFO_MAX_RSS, " KB" },
	{ "usageinfo:pagefault", INFO_PAGE_FAULTS, "" },
	{ "usageinfo:iops", INFO_DISK_IO, "" },
};

const char *uf_info(const struct uf_data *data, const char *key)
{
	const uint64_t *index = string_map_find(&data->info, key);

	return index ? data->info_values.items[*index] : NULL;
}

static void take_line(struct uf_data *data, char *line)
{
	char *colon = strchr(line, ':');

	if (!colon)
		return;
	AUTO_FREE char *group = format_string("%.*s:lines", (int)(colon - line), line);
	/* Only the line that opens the group of argument specs has that form. */
	bool is_in_group = text_starts_with(colon, ":lines=") ||
			   (uf_info(data, group) && !text_starts_with(line, "argspec:"));
	char *separator = is_in_group ? strchr(colon, '=') : colon;

	if (!separator)
		return;
	*separator = '\0';
	string_map_at(&data->info, line)->value = data->info_values.count;
	VEC_PUSH(&data->info_values, catalog_keep_string(data->trace->catalog, separator + 1));
}

static void set_owned_info(struct uf_data *data, const char *key, char *value)
{
	trace_set_info(data->trace, key, value);
	free(value);
}

static void state_run_info(struct uf_data *data)
{
	const char *cpus = uf_info(data, "cpuinfo:nr_cpus");
	const char *status = uf_info(data, "exit_status");
	const char *system = uf_info(data, "usageinfo:systime");
	const char *user = uf_info(data, "usageinfo:usrtime");

	for (size_t i = 0; i < COUNT_OF(copied_run_info); i++) {
		const char *value = uf_info(data, copied_run_info[i].key);

		if (value)
			set_owned_info(data, copied_run_info[i].info,
				       format_string("%s%s", value, copied_run_info[i].suffix));
	}
	if (cpus)
		set_owned_info(
			data, INFO_CPU_COUNT,
			format_string("%.*s(online / possible)", (int)strcspn(cpus, "("), cpus));
	if (status)
		set_owned_info(data, INFO_EXIT_STATUS,
			       run_info_exit_status((int)strtol(status, NULL, 10)));
	if (system && user)
		set_owned_info(data, INFO_CPU_TIME,
			       run_info_cpu_time(strtod(system, NULL), strtod(user, NULL)));
	if (uf_info(data, "auto-args"))
		trace_set_info(data->trace, INFO_AUTO_ARGS, "true");
}

/* The text of a file that need not be there, without the space around it; else NULL. */
static char *read_optional(const struct uf_data *data, const char *name, struct text_file *file)
{
	AUTO(error_free) struct error *error = uf_open_text(data, name, file);

	return error ? NULL : text_trim(file->next);
}

static void state_saved_options(struct uf_data *data)
{
	AUTO_TEXT_FILE struct text_file options_file = { 0 };
	const char *options = read_optional(data, "default.opts", &options_file);
	const char *time = options ? strstr(options, "-t ") : NULL;

	if (time) {
		time += strlen("-t ");
		set_owned_info(data, INFO_TIME_FILTER, copy_prefix(time, strcspn(time, " \n")));
	}
}

/* `names` are those of the bits from 0, each with a space after it. To free. */
static char *bits_text(uint64_t bits, const char *names)
{
	AUTO_VEC char_vec list = { 0 };

	for (uint64_t bit = 1; *names; bit <<= 1, names = strchr(names, ' ') + 1) {
		if (bits & bit) {
			VEC_APPEND(&list, " | ", list.count ? strlen(" | ") : 0);
			VEC_APPEND(&list, names, strcspn(names, " "));
		}
	}
	VEC_PUSH(&list, '\0');
	return format_string("%#" PRIx64 " (%s)", bits, list.items);
}

static void describe_header(struct uf_data *data, uint64_t feature_bits, uint64_t info_bits)
{
	AUTO_FREE char *features = bits_text(
		feature_bits,
		"PLTHOOK TASK_SESSION KERNEL ARGUMENT RETVAL SYM_REL_ADDR MAX_STACK EVENT "
		"PERF_EVENT AUTO_ARGS DEBUG_INFO ESTIMATE_RETURN ");
	AUTO_FREE char *info = bits_text(
		info_bits,
		"EXE_NAME EXE_BUILD_ID EXIT_STATUS CMDLINE CPUINFO MEMINFO OSINFO TASKINFO "
		"USAGEINFO LOADINFO ARG_SPEC RECORD_DATE PATTERN_TYPE VERSION ");
	int word_size = data->source.word_size;
	AUTO_FREE char *header = format_string(
		"magic         = 4674726163652100\nversion       = %d\nheader size   = %d\n"
		"endian        = 1 (little)\nclass         = %d (%d bit)\n"
		"features      = %s\ninfo          = %s\n",
		FORMAT_VERSION, HEADER_SIZE, word_size / 4, word_size * 8, features, info);

	data->source.header = catalog_keep_string(data->trace->catalog, header);
}

struct error *uf_load_info(struct uf_data *data)
{
	AUTO_FREE char *path = format_string("%s/" UFTRACE_INFO_FILE, data->trace->path);
	AUTO_VEC byte_vec bytes = { 0 };

	TRY(file_read(path, INFO_SIZE_LIMIT, &bytes));
	struct cursor in = cursor_of(bytes.items, bytes.count);

	cursor_bytes(&in, sizeof(UFTRACE_MAGIC));
	uint32_t version = (uint32_t)cursor_fixed(&in, 4);
	uint64_t header_size = cursor_fixed(&in, 2);
	bool is_little_endian = cursor_fixed(&in, 1) == 1;

	data->source.word_size = cursor_fixed(&in, 1) == 1 ? 4 : 8;
	uint64_t features = cursor_fixed(&in, 8);

	if (bytes.count < HEADER_SIZE)
		return error_new("%s ends within its header; record the trace again", path);
	if (!is_little_endian || version != FORMAT_VERSION || header_size != HEADER_SIZE)
		return error_new(
			"%s is not in uftrace's little-endian format version %d; read it with the uftrace that wrote it",
			path, FORMAT_VERSION);
	describe_header(data, features, cursor_fixed(&in, 8));
	data->has_relative_symbols = features & FEATURE_RELATIVE_SYMBOLS;
	if (features & FEATURE_KERNEL)
		trace_add_gap(data->trace, "its calls in the kernel are left out");
	for (char *rest = (char *)bytes.items + HEADER_SIZE, *line; (line = strsep(&rest, "\n"));)
		take_line(data, line);
	state_run_info(data);
	state_saved_options(data);
	return NULL;
}
