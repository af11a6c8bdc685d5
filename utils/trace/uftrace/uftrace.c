#include "utils/trace/uftrace/uftrace.h"

#include "utils/trace/format/directory.h"
#include "utils/trace/uftrace/data.h"

#define TEXT_SIZE_LIMIT GIB

struct error *uf_open_text(const struct uf_data *data, const char *name, struct text_file *file)
{
	AUTO_FREE char *path = format_string("%s/%s", data->trace->path, name);

	return text_file_open(path, TEXT_SIZE_LIMIT, file);
}

static void close_data(struct trace_source *source)
{
	struct uf_data *data = CONTAINER_OF(source, struct uf_data, source);

	string_map_free(&data->info);
	VEC_FREE(&data->info_values);
	VEC_FOR_EACH (module, &data->modules)
		uf_module_free(*module);
	VEC_FREE(&data->modules);
	VEC_FOR_EACH (session, &data->sessions) {
		VEC_FREE(&(*session)->mappings);
		map_free(&(*session)->arcs);
		free(*session);
	}
	VEC_FREE(&data->sessions);
	VEC_FOR_EACH (task, &data->tasks)
		VEC_FREE(&task->inherited);
	VEC_FREE(&data->tasks);
	VEC_FOR_EACH (fork, &data->forks)
		VEC_FREE(&fork->stack);
	VEC_FREE(&data->forks);
	VEC_FREE(&data->functions);
	map_free(&data->perf_index);
	VEC_FOR_EACH (events, &data->perf)
		VEC_FREE(events);
	VEC_FREE(&data->perf);
	uf_arguments_free(data->arguments);
	free(data);
}

struct error *uftrace_load(struct trace *trace)
{
	struct uf_data *data = NEW(struct uf_data);

	data->source = (struct trace_source){ .recorder = "uftrace",
					      .first_file = UFTRACE_INFO_FILE,
					      .open_cursor = uf_open_cursor,
					      .list_scheduler_records = uf_list_scheduler_records,
					      .close = close_data };
	data->trace = trace;
	trace->source = &data->source;
	trace->has_times = true;
	trace->catalog->names_by_loaded_address = true;
	TRY(uf_load_info(data));
	data->arguments = uf_arguments_new(data);
	uf_load_perf(data);
	return uf_load_tasks(data);
}
