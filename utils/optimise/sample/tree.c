#include "utils/optimise/sample/tree.h"

#include <inttypes.h>

#include "utils/profile/count.h"

void sample_tree_free(struct sample_tree *tree)
{
	VEC_FOR_EACH (frame, &tree->frames)
		VEC_FREE(&frame->lines);
	VEC_FOR_EACH (line, &tree->lines) {
		VEC_FREE(&line->targets);
		VEC_FREE(&line->callees);
	}
	VEC_FREE(&tree->frames);
	VEC_FREE(&tree->lines);
	string_map_free(&tree->names);
	map_free(&tree->frame_index);
	map_free(&tree->line_index);
	map_free(&tree->target_index);
}

static uint32_t number_of(struct sample_tree *tree, const char *name)
{
	const struct string_map_entry *entry = string_map_at(&tree->names, name);

	return entry - tree->names.entries.items;
}

static const char *name_of(const struct sample_tree *tree, uint32_t number)
{
	return tree->names.entries.items[number].key;
}

uint32_t sample_tree_frame(struct sample_tree *tree, uint32_t line, struct sample_step function)
{
	uint32_t name = number_of(tree, function.name);
	uint64_t *position = map_at(&tree->frame_index, map_pair(line, name));

	if (!*position) {
		if (line != NO_INDEX)
			VEC_PUSH(&tree->lines.items[line].callees, tree->frames.count);
		VEC_PUSH(&tree->frames,
			 (struct sample_frame){ name, line, .checksum = function.checksum });
		*position = tree->frames.count;
	}
	return *position - 1;
}

static uint32_t line_at(struct sample_tree *tree, uint32_t frame, uint32_t location)
{
	uint64_t *position = map_at(&tree->line_index, map_pair(frame, location));

	if (!*position) {
		VEC_PUSH(&tree->frames.items[frame].lines, tree->lines.count);
		VEC_PUSH(&tree->lines, (struct sample_line){ location, .frame = frame });
		*position = tree->lines.count;
	}
	return *position - 1;
}

uint32_t sample_tree_line(struct sample_tree *tree, uint32_t frame, const sample_path *path)
{
	uint32_t line = NO_INDEX;

	/* Functions that the linker folded share their code. */
	VEC_FOR_EACH (step, path) {
		if (line != NO_INDEX ||
		    strcmp(name_of(tree, tree->frames.items[frame].name), step->name) != 0)
			frame = sample_tree_frame(tree, line, *step);
		line = line_at(tree, frame, step->location);
	}
	return line;
}

void sample_tree_raise(struct sample_tree *tree, uint32_t line, uint64_t count, uint64_t weight)
{
	struct sample_line *raised = &tree->lines.items[line];

	raised->count = MAX(raised->count, count);
	raised->has_count = true;
	count_add(&tree->frames.items[raised->frame].weight, weight);
}

void sample_tree_add_target(struct sample_tree *tree, uint32_t line, const char *name,
			    uint64_t count)
{
	struct sample_line *caller = &tree->lines.items[line];
	uint32_t number = number_of(tree, name);
	uint64_t *position = map_at(&tree->target_index, map_pair(line, number));

	if (!*position) {
		VEC_PUSH(&caller->targets, (struct sample_target){ .name = number });
		*position = caller->targets.count;
	}
	count_add(&caller->targets.items[*position - 1].count, count);
}

bool sample_tree_is_empty(const struct sample_tree *tree)
{
	VEC_FOR_EACH (frame, &tree->frames)
		if (frame->weight)
			return false;
	return true;
}

static void add_frames(struct sample_tree *tree, const struct sample_tree *from)
{
	/* For each line of `from`, 1 more than its index in `tree`; 0 if it was dropped. */
	AUTO_FREE uint32_t *places = NEW_ARRAY(uint32_t, from->lines.count);

	VEC_FOR_EACH (frame, &from->frames) {
		if (frame->line != NO_INDEX && !places[frame->line])
			continue;

		uint32_t index = sample_tree_frame(
			tree, frame->line == NO_INDEX ? NO_INDEX : places[frame->line] - 1,
			(struct sample_step){ name_of(from, frame->name),
					      .checksum = frame->checksum });

		if (tree->frames.items[index].checksum != frame->checksum)
			continue;
		count_add(&tree->frames.items[index].entries, frame->entries);
		count_add(&tree->frames.items[index].weight, frame->weight);
		VEC_FOR_EACH (number, &frame->lines) {
			const struct sample_line *line = &from->lines.items[*number];
			uint32_t place = line_at(tree, index, line->location);

			places[*number] = place + 1;
			count_add(&tree->lines.items[place].count, line->count);
			tree->lines.items[place].has_count |= line->has_count;
			VEC_FOR_EACH (target, &line->targets)
				sample_tree_add_target(tree, place, name_of(from, target->name),
						       target->count);
		}
	}
}

void sample_tree_absorb(struct sample_tree *tree, struct sample_tree *from)
{
	if (tree->frames.count) {
		add_frames(tree, from);
		sample_tree_free(from);
	} else {
		*tree = *from;
	}
	*from = (struct sample_tree){ 0 };
}

static int compare_lines(const void *a, const void *b, void *tree)
{
	const struct sample_line *lines = ((const struct sample_tree *)tree)->lines.items;

	return COMPARE(lines[*(const uint32_t *)a].location, lines[*(const uint32_t *)b].location);
}

static int compare_targets(const void *left, const void *right)
{
	const struct sample_target *a = left, *b = right;

	return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->name, b->name);
}

static void sort_lines(struct sample_tree *tree)
{
	VEC_FOR_EACH (frame, &tree->frames)
		if (frame->lines.count)
			qsort_r(frame->lines.items, frame->lines.count, sizeof(uint32_t),
				compare_lines, tree);
}

static void write_location(FILE *out, uint32_t location)
{
	fprintf(out, "%" PRIu32, location >> 16);
	if ((uint16_t)location)
		fprintf(out, ".%u", (uint16_t)location);
}

static void write_body(struct sample_tree *tree, const struct sample_frame *frame, int depth,
		       FILE *out)
{
	VEC_FOR_EACH (index, &frame->lines) {
		struct sample_line *line = &tree->lines.items[*index];

		if (!line->has_count && !line->targets.count)
			continue;
		fprintf(out, "%*s", depth, "");
		write_location(out, line->location);
		fprintf(out, ": %" PRIu64, line->count);
		VEC_SORT(&line->targets, compare_targets);
		VEC_FOR_EACH (target, &line->targets)
			fprintf(out, " %s:%" PRIu64, name_of(tree, target->name), target->count);
		putc('\n', out);
	}
}

static void write_checksum(const struct sample_frame *frame, int depth, FILE *out)
{
	if (frame->checksum)
		fprintf(out, "%*s!CFGChecksum: %" PRIu64 "\n", depth, "", frame->checksum);
}

static void write_nested(struct sample_tree *tree, const struct sample_frame *frame, int depth,
			 FILE *out)
{
	write_body(tree, frame, depth, out);
	VEC_FOR_EACH (index, &frame->lines) {
		VEC_FOR_EACH (callee, &tree->lines.items[*index].callees) {
			const struct sample_frame *inlined = &tree->frames.items[*callee];

			fprintf(out, "%*s", depth, "");
			write_location(out, tree->lines.items[*index].location);
			fprintf(out, ": %s:%" PRIu64 "\n", name_of(tree, inlined->name),
				inlined->weight);
			write_nested(tree, inlined, depth + 1, out);
		}
	}
	write_checksum(frame, depth, out);
}

void sample_tree_write_nested(struct sample_tree *tree, FILE *out)
{
	struct sample_frame *frames = tree->frames.items;

	sort_lines(tree);
	for (size_t i = tree->frames.count; i-- > 0;)
		if (frames[i].line != NO_INDEX)
			count_add(&frames[tree->lines.items[frames[i].line].frame].weight,
				  frames[i].weight);
	VEC_FOR_EACH (frame, &tree->frames) {
		if (frame->line != NO_INDEX || !frame->weight)
			continue;
		fprintf(out, "%s:%" PRIu64 ":%" PRIu64 "\n", name_of(tree, frame->name),
			frame->weight, frame->entries);
		write_nested(tree, frame, 1, out);
	}
}

/*
 * In this form an inlined frame stands alone, so it needs an entry count and its caller a call. As
 * in LLVM, the count of its first line stands in for both.
 */
static void add_inlined_calls(struct sample_tree *tree)
{
	for (size_t i = tree->frames.count; i-- > 0;) {
		struct sample_frame *frame = &tree->frames.items[i];

		if (frame->line == NO_INDEX || frame->entries || !frame->weight)
			continue;
		VEC_FOR_EACH (line, &frame->lines)
			if ((frame->entries = tree->lines.items[*line].count))
				break;
		sample_tree_raise(tree, frame->line, frame->entries, frame->entries);
		sample_tree_add_target(tree, frame->line, name_of(tree, frame->name),
				       frame->entries);
	}
}

static void write_context(const struct sample_tree *tree, const struct sample_frame *frame,
			  FILE *out)
{
	if (frame->line != NO_INDEX) {
		const struct sample_line *line = &tree->lines.items[frame->line];

		write_context(tree, &tree->frames.items[line->frame], out);
		putc(':', out);
		write_location(out, line->location);
		fputs(" @ ", out);
	}
	fputs(name_of(tree, frame->name), out);
}

void sample_tree_write_contexts(struct sample_tree *tree, FILE *out)
{
	sort_lines(tree);
	add_inlined_calls(tree);
	VEC_FOR_EACH (frame, &tree->frames) {
		if (!frame->weight)
			continue;
		putc('[', out);
		write_context(tree, frame, out);
		fprintf(out, "]:%" PRIu64 ":%" PRIu64 "\n", frame->weight, frame->entries);
		write_body(tree, frame, 1, out);
		write_checksum(frame, 1, out);
	}
}
