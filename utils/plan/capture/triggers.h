/* What the triggers ask to be captured, as far as that can be told without a module. */
#pragma once

#include "utils/plan/capture/spec.h"
#include "utils/trace/filter/rules.h"

/* The spec that leaves the arguments and the result to the function's types. */
#define AUTO_WORD "auto-args"

bool trigger_captures(const struct trigger *trigger);
/* Whether it may switch tracing on, or finish it, while it is off. */
bool trigger_wakes(const struct filter_rules *rules, const struct trigger *trigger);
/* Whether a spec of it with this role names an argument that is read when the call returns. */
bool trigger_takes_output(const struct trigger *trigger, enum spec_role role);

/* Finds the mistakes in the argument specs of the rules. */
struct error *capture_check_rules(const struct filter_rules *rules,
				  const struct calling_convention *convention);
/* Whether the rules name any function to capture, and whether they name this one. */
bool capture_rules_exist(const struct filter_rules *rules);
bool capture_rules_match(const struct filter_rules *rules, const struct pattern_subject *function);
/*
 * Likewise for those whose calls matter while tracing is off: they may switch it on or finish it,
 * or meet a condition that holds for a window inside them. With no `function`, whether there is
 * any.
 */
bool capture_rules_watch(const struct filter_rules *rules, const struct pattern_subject *function);
