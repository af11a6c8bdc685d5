/* Which values a function's calls record, where each lies, and how it is to be shown. */
#pragma once

#include "utils/base/map.h"
#include "utils/plan/capture/targets.h"
#include "utils/plan/module_plan.h"
#include "utils/plan/options.h"

/* An item that is no more than the low bytes of a word, in the form that is quickest to write. */
struct plain_number {
	uint8_t head[4]; /* its type, size and argument */
	uint32_t offset; /* among the words */
	uint64_t mask;
};

/* `end` is how many bytes of words they need, and 0 unless every item of the event is one. */
struct plain_numbers {
	VEC(struct plain_number) all;
	size_t end;
};

/* The names of its enumerators last as long as the planner. */
struct capture {
	struct capture_request request;
	target_vec targets, exit_targets;
	uint16_t exit_id;
	uint32_t string_size; /* as in struct target_list */
	bool has_measured_strings; /* see STRING_IS_WHOLE */
	const struct calling_convention *convention;
	uint64_t site; /* its ELF address */
	capture_item_vec arguments;
	capture_item_vec outputs; /* what else is read at the exit */
	char *probe_name; /* NULL for a call */
	operand_vec operands;
	struct plain_numbers plain_arguments, plain_result;
	bool has_result;
	struct capture_item result;
};

/* For the site with this continuation, or NULL if it captures nothing. */
struct capture *module_plan_capture(const struct module_plan *plan, uint64_t continuation);
/* Gives it its ids. `exit_ids` is the recording's, and empty to begin with. */
void capture_number(struct capture *capture, uint32_t id, struct map *exit_ids);

#define CAPTURE_SPEC_ROOM \
	(sizeof(struct capture_spec) + CAPTURE_TARGET_LIMIT * sizeof(struct capture_target))

/* Accepts NULL. */
void capture_write_spec(const struct capture *capture, void *room);
void capture_free(struct capture *capture);
