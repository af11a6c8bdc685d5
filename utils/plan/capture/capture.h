/* Which values a function's calls record, where each lies, and how it is to be shown. */
#pragma once

#include "arch/calling.h"
#include "utils/plan/planner.h"
#include "utils/protocol/capture.h"
#include "utils/trace/payload.h"

struct capture_item {
	enum value_type type;
	uint8_t size; /* in bytes; a long double has 10 or 16 */
	uint8_t argument; /* the N of an integer argN, else 0 */
	struct value_place place;
	bool names_place; /* its spec has a %PLACE */
	bool is_by_name; /* its spec came with the function's name, and not with a pattern */
	bool is_signed; /* of a VALUE_DECLARED */
	bool is_one_choice; /* of an enum, whose values are then never taken for flags */
	char *type_name; /* of a struct or an enum, else NULL */
	uint32_t type_size;
	struct aggregate_place aggregate; /* of a struct */
	enumerator_vec enumerators;
};

typedef VEC(struct capture_item) capture_item_vec;

void capture_item_free(struct capture_item *item);

/* The names of its enumerators last as long as the planner. */
struct capture {
	struct capture_request request; /* but for its id */
	VEC(struct capture_target) targets;
	uint32_t target_bytes;
	const struct calling_convention *convention;
	uint64_t site; /* its ELF address */
	capture_item_vec arguments;
	capture_item_vec outputs; /* the arguments of -R: strings, which are read at the exit */
	bool has_result;
	struct capture_item result;
};

/* Finds the mistakes in the argument specs of the rules. */
struct error *capture_check_rules(const struct filter_rules *rules,
				  const struct calling_convention *convention);
/* Whether the rules name any function to capture, and whether they name this one. */
bool capture_rules_exist(const struct filter_rules *rules);
bool capture_rules_match(const struct filter_rules *rules, const struct pattern_subject *function);

/* For the site with this continuation, or NULL if it captures nothing. */
struct capture *module_plan_capture(const struct module_plan *plan, uint64_t continuation);
void capture_free(struct capture *capture);
