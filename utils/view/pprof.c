/*
 * The call tree as pprof's gzipped profile.proto: a sample for each stack, with its calls and its
 * self time. Label L is both function L + 1 and location L + 1.
 */
#include <unistd.h>
#include <zlib.h>

#include "utils/view/protobuf.h"
#include "utils/view/viewers.h"

/* Field numbers, from github.com/google/pprof, proto/profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING_TABLE = 6,
	PROFILE_DURATION_NANOS = 10,
};
enum { VALUE_TYPE_TYPE = 1, VALUE_TYPE_UNIT = 2 };
enum { SAMPLE_LOCATION_ID = 1, SAMPLE_VALUE = 2 };
enum { MAPPING_ID = 1, MAPPING_FILENAME = 5, MAPPING_HAS_FUNCTIONS = 7 };
enum { LOCATION_ID = 1, LOCATION_MAPPING_ID = 2, LOCATION_LINE = 4 };
enum { LINE_FUNCTION_ID = 1, LINE_LINE = 2 };
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_SYSTEM_NAME = 3,
	FUNCTION_FILENAME = 4,
	FUNCTION_START_LINE = 5,
};

#define FLUSH_SIZE (256 * KIB)

struct pprof_writer {
	gzFile file;
	struct string_map strings; /* -> index + 1 */
	byte_vec profile; /* the fields not yet written */
	byte_vec outer, inner;
};

static uint64_t intern(struct pprof_writer *writer, const char *text)
{
	uint64_t *position = &string_map_at(&writer->strings, text)->value;
	if (!*position) {
		*position = writer->strings.entries.count;
		protobuf_add_string(&writer->profile, PROFILE_STRING_TABLE, text);
	}
	return *position - 1;
}

static void flush(struct pprof_writer *writer)
{
	gzfwrite(writer->profile.items, 1, writer->profile.count, writer->file);
	writer->profile.count = 0;
}

static void add_sample_type(struct pprof_writer *writer, const char *type, const char *unit)
{
	protobuf_add_number(&writer->outer, VALUE_TYPE_TYPE, intern(writer, type));
	protobuf_add_number(&writer->outer, VALUE_TYPE_UNIT, intern(writer, unit));
	protobuf_move(&writer->profile, PROFILE_SAMPLE_TYPE, &writer->outer);
}

static void add_mapping(struct pprof_writer *writer, uint64_t id, const char *path)
{
	protobuf_add_number(&writer->outer, MAPPING_ID, id);
	protobuf_add_number(&writer->outer, MAPPING_FILENAME, intern(writer, path));
	protobuf_add_number(&writer->outer, MAPPING_HAS_FUNCTIONS, true);
	protobuf_move(&writer->profile, PROFILE_MAPPING, &writer->outer);
}

static void add_function(struct pprof_writer *writer, uint64_t id, const struct label *label)
{
	byte_vec *outer = &writer->outer;
	protobuf_add_number(outer, FUNCTION_ID, id);
	protobuf_add_number(outer, FUNCTION_NAME, intern(writer, label->name));
	/* pprof would demangle or simplify a name that equals its system name. */
	if (strcmp(label->name, label->symbol) != 0)
		protobuf_add_number(outer, FUNCTION_SYSTEM_NAME, intern(writer, label->symbol));
	protobuf_add_number(outer, FUNCTION_FILENAME, intern(writer, label->source_path ?: ""));
	protobuf_add_number(outer, FUNCTION_START_LINE, label->source_line);
	protobuf_move(&writer->profile, PROFILE_FUNCTION, outer);

	protobuf_add_number(outer, LOCATION_ID, id);
	protobuf_add_number(outer, LOCATION_MAPPING_ID, label->module + 1);
	protobuf_add_number(&writer->inner, LINE_FUNCTION_ID, id);
	protobuf_add_number(&writer->inner, LINE_LINE, label->source_line);
	protobuf_move(outer, LOCATION_LINE, &writer->inner);
	protobuf_move(&writer->profile, PROFILE_LOCATION, outer);
}

/* `writer->inner` may hold a location to go on top of the node's stack. */
static void add_sample(struct pprof_writer *writer, const struct call_summary *summary,
		       uint32_t node, uint64_t calls, uint64_t ns)
{
	const struct call_node *nodes = summary->tree->nodes.items;
	for (; nodes[node].parent; node = nodes[node].parent)
		protobuf_pack_number(&writer->inner, nodes[node].label + 1);
	protobuf_move(&writer->outer, SAMPLE_LOCATION_ID, &writer->inner);
	protobuf_pack_number(&writer->inner, calls);
	if (summary->has_times)
		protobuf_pack_number(&writer->inner, ns);
	protobuf_move(&writer->outer, SAMPLE_VALUE, &writer->inner);
	protobuf_move(&writer->profile, PROFILE_SAMPLE, &writer->outer);
	if (writer->profile.count >= FLUSH_SIZE)
		flush(writer);
}

/* pprof sums totals from self times, so the time of hidden calls needs a function to belong to. */
static void add_samples(struct pprof_writer *writer, const struct call_summary *summary)
{
	uint64_t hidden_id = summary->labels.all.count + 1;
	add_function(writer, hidden_id, &(struct label){ .name = "[filtered out]", .symbol = "" });

	const struct call_tree *tree = summary->tree;
	const struct call_node *nodes = tree->nodes.items;
	uint32_t root = call_tree_root(tree);
	for (struct call_walk at = call_walk_below(tree, root); at.node; call_walk_next(&at)) {
		uint32_t node = at.node;
		uint64_t self_ns = call_tree_self_ns(tree, node);
		add_sample(writer, summary, node, nodes[node].calls, self_ns);
		uint64_t hidden_ns = nodes[node].total_ns - self_ns;
		for (uint32_t child = nodes[node].first_child; child;
		     child = nodes[child].next_sibling)
			hidden_ns -= nodes[child].total_ns;
		if (hidden_ns) {
			protobuf_pack_number(&writer->inner, hidden_id);
			add_sample(writer, summary, node, 0, hidden_ns);
		}
	}
}

struct error *pprof_write(const struct call_summary *summary, FILE *out)
{
	struct pprof_writer writer = { .file = gzdopen(dup(fileno(out)), "wb1") };
	if (!writer.file)
		return error_errno("cannot write the profile");

	intern(&writer, "");
	/* pprof shows the last type unless asked for another. */
	add_sample_type(&writer, "calls", "count");
	if (summary->has_times)
		add_sample_type(&writer, "time", "nanoseconds");
	protobuf_add_number(&writer.profile, PROFILE_DURATION_NANOS, summary->duration_ns);
	const struct labels *labels = &summary->labels;
	for (size_t module = 0; module < labels->modules.entries.count; module++)
		add_mapping(&writer, module + 1, labels->modules.entries.items[module].key);
	for (size_t label = 0; label < labels->all.count; label++)
		add_function(&writer, label + 1, &labels->all.items[label]);
	add_samples(&writer, summary);
	flush(&writer);

	string_map_free(&writer.strings);
	VEC_FREE(&writer.profile);
	VEC_FREE(&writer.outer);
	VEC_FREE(&writer.inner);
	bool failed = gzflush(writer.file, Z_FINISH) != Z_OK;
	failed |= gzclose(writer.file) != Z_OK;
	return failed ? error_errno("cannot write the profile") : NULL;
}
