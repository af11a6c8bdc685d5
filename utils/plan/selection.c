/* Names are matched only where a pattern needs them, since demangling a large program is slow. */
#include "utils/plan/selection.h"

#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/plan/capture/triggers.h"
#include "utils/plan/special.h"
#include "utils/trace/names.h"

struct patch_rule {
	struct pattern *pattern;
	char *module; /* or NULL */
	bool unpatches;
	bool matches_all;
};

struct patch_selection {
	const struct filter_rules *filter; /* or NULL */
	struct pattern_style style;
	VEC(struct patch_rule) rules;
	pattern_list programs;
};

static void add_rule(struct patch_selection *selection, const char *name, const char *module,
		     bool unpatches)
{
	/* uftrace's users write `.` for everything, also among globs. */
	bool matches_all =
		strcmp(name, ".") == 0 || strcmp(name, "*") == 0 || strcmp(name, ".*") == 0;
	struct pattern_style style = selection->style;

	if (matches_all)
		style.syntax = PATTERN_REGEX;
	VEC_PUSH(&selection->rules,
		 { .pattern = pattern_new(matches_all ? "." : name, module, &style),
		   .module = module ? copy_string(module) : NULL,
		   .unpatches = unpatches,
		   .matches_all = matches_all });
}

static void add_rules(struct patch_selection *selection, const struct patch_argument *argument)
{
	AUTO_CLAUSES pattern_clause_vec clauses = { 0 };

	log_and_free(pattern_split(argument->text, &clauses));
	VEC_FOR_EACH (clause, &clauses) {
		if (clause->words.count == 0)
			add_rule(selection, clause->name, NULL, argument->unpatches);
		VEC_FOR_EACH (module, &clause->words)
			add_rule(selection, clause->name, *module, argument->unpatches);
	}
}

/* A program's name with a plus sign, such as clang++, is meant as it is and not as a regex. */
static void add_program(struct patch_selection *selection, const char *text)
{
	struct pattern_style style = { .syntax = selection->style.syntax, .demangle = DEMANGLE_NO };

	if (!strpbrk(text, "?*^$|()[]{}\\"))
		style.syntax = PATTERN_GLOB;
	VEC_PUSH(&selection->programs, pattern_new(text, NULL, &style));
}

struct patch_selection *patch_selection_new(const struct plan_options *options)
{
	struct patch_selection *selection = NEW(struct patch_selection);

	selection->filter = options->rules;
	if (options->rules)
		selection->style = options->rules->options.style;
	VEC_FOR_EACH (argument, &options->patching.arguments)
		add_rules(selection, argument);
	VEC_FOR_EACH (program, &options->patching.programs)
		add_program(selection, text_base_name(*program));
	return selection;
}

void patch_selection_free(struct patch_selection *selection)
{
	VEC_FOR_EACH (rule, &selection->rules) {
		pattern_free(rule->pattern);
		free(rule->module);
	}
	VEC_FREE(&selection->rules);
	pattern_list_free(&selection->programs);
	free(selection);
}

bool patch_selection_has_patches(const struct patch_selection *selection)
{
	VEC_FOR_EACH (rule, &selection->rules) {
		if (!rule->unpatches)
			return true;
	}
	return false;
}

bool patch_selection_takes_program(const struct patch_selection *selection, const char *name)
{
	struct pattern_subject subject = { .name = name, .module_path = name };

	return pattern_list_matches(&selection->programs, &subject);
}

/* With no module, -P means the executable, as in uftrace, and -U whatever is hooked. */
static bool applies_to(const struct patch_rule *rule, const struct module_plan *plan)
{
	if (rule->module)
		return text_starts_with(text_base_name(plan->module.path), rule->module);
	return rule->unpatches || plan->role.is_executable;
}

static bool filter_has_say(const struct patch_selection *selection)
{
	const struct filter_rules *filter = selection->filter;

	return filter && (filter_rules_may_hide(filter) || capture_rules_exist(filter) ||
			  capture_rules_watch(filter, NULL));
}

static uint8_t filter_choice(const struct patch_selection *selection,
			     const struct pattern_subject *subject)
{
	const struct filter_rules *filter = selection->filter;

	if (!filter_has_say(selection))
		return 0;
	if (filter_rules_hide(filter, subject))
		return CHOICE_EXCLUDE;
	if (capture_rules_watch(filter, subject))
		return CHOICE_TRIGGER;
	return capture_rules_match(filter, subject) ? CHOICE_CAPTURE : 0;
}

static bool matches_alias(const struct patch_selection *selection, const struct patch_rule *rule,
			  const struct elf_function *function, struct pattern_subject subject)
{
	if (pattern_matches(rule->pattern, &subject))
		return true;
	for (uint32_t i = 1; i < function->alias_count; i++) {
		AUTO_FREE char *name =
			demangle(function->aliases[i].name, selection->style.demangle);

		subject.name = name;
		if (pattern_matches(rule->pattern, &subject))
			return true;
	}
	return false;
}

/* The names that readers will show. With no symbol, a -pg function is named after its hook. */
struct shown_names {
	const struct module_plan *plan;
	enum demangle_mode mode;
	bool has_sought_hooks;
	struct map hook_ends; /* by function */
};

static char *shown_name(struct shown_names *names, const struct elf_function *function)
{
	if (!*function->name && names->plan->hooks.calls_profiler && !names->has_sought_hooks) {
		struct site_list calls = { 0 };

		module_find_hook_calls(names->plan, false, &calls);
		VEC_FOR_EACH (site, &calls.sites)
			*map_at(&names->hook_ends, site->function) = site->address + site->size;
		site_list_free(&calls);
		names->has_sought_hooks = true;
	}
	const uint64_t *hook_end = map_find(&names->hook_ends, function->address);

	return function_name_to_show(function->name, hook_end ? *hook_end : function->address,
				     names->mode);
}

static uint8_t choose_function(const struct patch_selection *selection, struct shown_names *names,
			       const struct elf_function *function, uint8_t choice)
{
	const struct module_plan *plan = names->plan;
	AUTO_FREE char *name = shown_name(names, function);
	struct source_place source = module_source(plan, function->address);
	struct pattern_subject subject = { .name = name,
					   .module_path = plan->module.path,
					   .source_file = source.file,
					   .source_base_length = source.base_length,
					   .size = function->size };
	uint8_t filtered = filter_choice(selection, &subject);

	VEC_FOR_EACH (rule, &selection->rules) {
		if (applies_to(rule, plan) && matches_alias(selection, rule, function, subject))
			choice = rule->unpatches ?
					 CHOICE_EXCLUDE | CHOICE_UNPATCH :
					 CHOICE_PATCH |
						 (rule->matches_all ? choice & CHOICE_IS_NAMED :
								      CHOICE_IS_NAMED);
	}
	return filtered == CHOICE_EXCLUDE ? filtered | (choice & CHOICE_UNPATCH) :
					    choice | filtered;
}

static void choose_imports(const struct patch_selection *selection, const struct module_plan *plan,
			   byte_vec *choices)
{
	VEC_FOR_EACH (import, &plan->dynamic->imports) {
		uint8_t choice =
			library_call_is_traced(plan->arch, import->name) ? 0 : CHOICE_EXCLUDE;

		if (!choice && filter_has_say(selection)) {
			AUTO_FREE char *name = function_name_to_show(import->name, import->slot,
								     selection->style.demangle);
			/* The largest PLT entry: -Z leaves the smaller to the filter. */
			struct pattern_subject subject = { .name = name,
							   .module_path = plan->module.path,
							   .size = 24,
							   .is_library_call = true };

			choice = filter_choice(selection, &subject);
		}
		VEC_PUSH(choices, choice);
	}
}

struct choices patch_selection_choose(const struct patch_selection *selection,
				      const struct module_plan *plan, bool patches_all,
				      bool traces_library_calls)
{
	uint8_t unasked = patch_selection_has_patches(selection) ? 0 : CHOICE_USE_PAD;
	uint8_t initial = patches_all ? CHOICE_PATCH : unasked;
	struct choices choices = { .all = initial,
				   .takes_runtime_callees =
					   traces_library_calls && module_is_static(plan) };
	bool needs_names = filter_has_say(selection);
	bool has_sites = patches_all || module_has_hooks(plan) || choices.takes_runtime_callees;

	if (traces_library_calls)
		choose_imports(selection, plan, &choices.imports);
	VEC_FOR_EACH (rule, &selection->rules) {
		struct pattern_subject any = { .name = "any", .module_path = plan->module.path };

		if (!applies_to(rule, plan))
			continue;
		has_sites |= !rule->unpatches;
		needs_names |= !rule->matches_all;
		if (rule->matches_all && pattern_matches(rule->pattern, &any))
			choices.all =
				rule->unpatches ? CHOICE_EXCLUDE | CHOICE_UNPATCH : CHOICE_PATCH;
	}
	if (!has_sites || !needs_names)
		return choices;

	const struct elf_symbols *symbols = module_code(plan).symbols;

	struct shown_names names = { .plan = plan, .mode = selection->style.demangle };

	VEC_FOR_EACH (function, &symbols->functions)
		VEC_PUSH(&choices.functions, choose_function(selection, &names, function, initial));
	map_free(&names.hook_ends);
	return choices;
}

void module_plan_paired_triggers(const struct module_plan *plan, u64_vec *addresses)
{
	const struct patch_selection *selection = plan->planner->selection;

	if (!plan->hooks.calls_instrumenter || !selection->filter ||
	    !capture_rules_watch(selection->filter, NULL))
		return;
	AUTO_CHOICES struct choices choices = patch_selection_choose(selection, plan, false, false);

	for (size_t i = 0; i < choices.functions.count; i++) {
		if (choices.functions.items[i] & CHOICE_TRIGGER)
			VEC_PUSH(addresses, module_code(plan).symbols->functions.items[i].address);
	}
}

static void warn_of_rule(const struct patch_selection *selection, const struct patch_rule *rule,
			 const struct planner *planner)
{
	AUTO_VEC string_vec names = { 0 };

	VEC_FOR_EACH (item, &planner->plans) {
		const struct module_plan *plan = *item;

		if (plan->role.is_ignored || !applies_to(rule, plan) ||
		    (rule->unpatches && plan->analysis.list.sites.count == 0))
			continue;

		const struct elf_symbols *symbols = module_code(plan).symbols;
		struct shown_names shown = { .plan = plan, .mode = selection->style.demangle };

		VEC_FOR_EACH (function, &symbols->functions)
			VEC_PUSH(&names, shown_name(&shown, function));
		map_free(&shown.hook_ends);
	}
	pattern_warn_unmatched(rule->pattern, rule->unpatches ? "-U" : "-P", &names);
	VEC_FOR_EACH (name, &names)
		free((char *)*name);
}

static void warn_of_program(const char *text, const struct planner *planner)
{
	struct near_names near = { .typed = text_base_name(text) };

	VEC_FOR_EACH (plan, &planner->plans) {
		if ((*plan)->role.is_executable)
			near_names_offer(&near, text_base_name((*plan)->module.path));
	}

	AUTO_FREE char *list = near_names_list(&near, "");

	log_warning("--exe %s matches no program that ran%s%s%s", text,
		    list ? "; did you mean " : "", list ? list : "", list ? "?" : "");
}

void patch_selection_warn_unmatched(const struct patch_selection *selection,
				    const struct planner *planner)
{
	VEC_FOR_EACH (rule, &selection->rules) {
		if (!pattern_has_matched(rule->pattern))
			warn_of_rule(selection, rule, planner);
	}
	for (size_t i = 0; i < selection->programs.count; i++) {
		if (!pattern_has_matched(selection->programs.items[i]))
			warn_of_program(planner->options.patching.programs.items[i], planner);
	}
}
