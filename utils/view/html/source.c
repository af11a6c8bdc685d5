#include "utils/view/html/source.h"

#include "utils/base/sort.h"
#include "utils/base/text.h"
#include "utils/profile/builder.h"
#include "utils/profile/hot_code.h"

#define MOST_FUNCTIONS 200
/* A longer function keeps only the lines that have time, and those around them. */
#define WHOLE_LINES 60
#define CONTEXT_LINES 3
#define LONGEST_LINE 400

struct profile *source_samples_of(const struct selection *selection)
{
	const char *option = selection_options_needing_events(selection->options);
	if (option && strcmp(option, "-r") != 0 && strcmp(option, "--tid") != 0)
		return NULL;
	AUTO(profile_builder_free)
	struct profile_builder *builder =
		profile_builder_for_own_times(selection->catalog, 0, selection->own_times);
	for (uint32_t task = 0; task < selection->catalog->tasks.count; task++) {
		struct sample_reader samples = trace_samples(selection->trace, task);
		if (!walk_limits_have_thread(&selection->limits,
					     selection->catalog->tasks.items[task].tid))
			continue;
		for (struct sample sample; sample_read(&samples, &sample);)
			if (sample.kind != SAMPLE_COUNT &&
			    walk_limits_have_time(&selection->limits, sample.time))
				profile_builder_add_sample(builder, &sample);
	}
	struct profile *profile = profile_builder_snapshot(builder, 1);
	profile_sort(&profile);
	for (size_t function = 0; function < profile->stats.count; function++)
		profile->stats.items[function].self =
			hot_sampled_ns(profile, &profile->catalog->functions.items[function]);
	return profile;
}

/* Functions that share a label share its time. Gives each one's label, or NO_INDEX if it has none.
 */
static uint32_t *share_self_times(struct call_summary *summary, struct profile *profile,
				  enum demangle_mode demangle)
{
	const struct call_totals *totals = call_summary_graph(summary)->functions.items;
	struct function_stats *stats = profile->stats.items;
	AUTO(names_free) struct names *names = names_new(profile->catalog, demangle);
	AUTO_FREE double *label_ns = NEW_ARRAY(double, summary->labels.all.count);
	uint32_t *label_of = NEW_ARRAY(uint32_t, profile->stats.count);
	for (uint32_t function = 0; function < profile->stats.count; function++) {
		label_of[function] =
			stats[function].self ?
				labels_find(&summary->labels, names_function(names, function)) :
				NO_INDEX;
		if (label_of[function] != NO_INDEX)
			label_ns[label_of[function]] += (double)stats[function].self;
	}
	for (uint32_t function = 0; function < profile->stats.count; function++) {
		uint32_t label = label_of[function];
		stats[function].self =
			label == NO_INDEX ?
				0 :
				(uint64_t)((double)stats[function].self / label_ns[label] *
					   (double)totals[label].self_ns);
	}
	return label_of;
}

struct row {
	uint64_t place; /* a line's number, or an instruction's address */
	uint64_t ns;
	const char *text;
};

typedef VEC(struct row) row_vec;

static row_vec rows_of(const struct hot_code *code)
{
	row_vec rows = { 0 };
	VEC_FOR_EACH (line, &code->lines)
		VEC_PUSH(&rows, { code->first_line + rows.count, line->ns, line->text });
	if (!rows.count)
		VEC_FOR_EACH (instruction, &code->instructions)
			VEC_PUSH(&rows,
				 { instruction->address, instruction->ns, instruction->text });
	return rows;
}

static bool is_shown(const row_vec *rows, size_t at)
{
	bool is_near_time = rows->count <= WHOLE_LINES || !at;
	for (size_t near = at - MIN(at, CONTEXT_LINES);
	     near <= at + CONTEXT_LINES && near < rows->count; near++)
		is_near_time |= rows->items[near].ns != 0;
	return is_near_time;
}

struct line_columns {
	struct pack pack;
	struct pack_column *listing, *position, *place, *time, *text;
};

static void put_rows(struct line_columns *columns, const row_vec *rows, size_t listing)
{
	for (size_t at = 0; at < rows->count; at++) {
		const struct row *row = &rows->items[at];
		if (!is_shown(rows, at))
			continue;
		pack_put(columns->listing, listing);
		pack_put(columns->position, at);
		pack_put(columns->place, row->place);
		pack_put(columns->time, row->ns);
		pack_put_cut(columns->text, row->text, strlen(row->text), LONGEST_LINE);
	}
}

size_t source_add_to_page(struct html_data *data, struct call_summary *summary,
			  struct profile *samples, enum demangle_mode demangle)
{
	AUTO_FREE uint32_t *label_of = share_self_times(summary, samples, demangle);
	AUTO_FREE double *coldness = NEW_ARRAY(double, samples->stats.count);
	for (size_t function = 0; function < samples->stats.count; function++)
		coldness[function] = -(double)samples->stats.items[function].self;
	AUTO_VEC u32_vec hottest = indices_by_key(coldness, samples->stats.count);
	__attribute__((cleanup(place_finder_free))) struct place_finder finder = {
		.catalog = samples->catalog, .mode = demangle
	};
	struct line_columns columns = { 0 };
	columns.listing = pack_numbers(&columns.pack, "listing");
	columns.position = pack_numbers(&columns.pack, "position");
	columns.place = pack_numbers(&columns.pack, "place");
	columns.time = pack_numbers(&columns.pack, "time");
	columns.text = pack_texts(&columns.pack, "text");
	json_t *listings = json_array();
	size_t with_text = 0;

	for (size_t rank = 0; rank < MIN(hottest.count, MOST_FUNCTIONS); rank++) {
		uint32_t index = hottest.items[rank];
		const struct function *function = &samples->catalog->functions.items[index];
		if (!samples->stats.items[index].self || function->library ||
		    !hot_sampled_ns(samples, function))
			continue;
		__attribute__((cleanup(hot_code_free))) struct hot_code code = { 0 };
		AUTO(error_free)
		struct error *error = hot_code_read(samples, &finder, index, &code);
		AUTO_FREE char *path = text_for_terminal(code.source_path ?: "");
		AUTO_FREE char *problem = text_for_terminal(error ? error->message : "");
		AUTO_VEC row_vec rows = rows_of(&code);
		put_rows(&columns, &rows, json_array_size(listings));
		json_array_append_new(listings, json_pack("{sI ss sb ss}", "function",
							  (json_int_t)label_of[index], "path", path,
							  "hasText", code.lines.count != 0,
							  "problem", problem));
		with_text += code.lines.count != 0;
	}
	byte_vec stream = pack_finish(&columns.pack);
	if (json_array_size(listings)) {
		html_data_add_pack(data, "lines", stream);
		json_object_set(data->json, "listings", listings);
	} else {
		VEC_FREE(&stream);
	}
	json_decref(listings);
	return with_text;
}
