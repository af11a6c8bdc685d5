#include "utils/plan/capture/capture.h"

#include <xxhash.h>

#include "utils/base/by_address.h"
#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/plan/capture/libc.h"
#include "utils/plan/capture/named.h"
#include "utils/plan/capture/spec.h"
#include "utils/plan/capture/triggers.h"
#include "utils/plan/module.h"
#include "utils/plan/probes.h"
#include "utils/trace/names.h"

/* What is still to be taken from the types. */
struct wishes {
	bool arguments;
	bool result;
};

static struct wishes either(struct wishes a, struct wishes b)
{
	return (struct wishes){ a.arguments || b.arguments, a.result || b.result };
}

static bool is_same_place(const struct capture_item *a, const struct capture_item *b)
{
	if (a->expression || b->expression)
		return a->expression && b->expression && !strcmp(a->expression, b->expression);
	return a->names_place == b->names_place && a->place.is_in_floats == b->place.is_in_floats &&
	       a->place.offset == b->place.offset;
}

/* The later wins, but a pattern's never beats that of the function's own name. */
static void replace_item(struct capture_item *earlier, struct capture_item later)
{
	if (earlier->is_by_name && !later.is_by_name) {
		capture_item_free(&later);
		return;
	}
	capture_item_free(earlier);
	*earlier = later;
}

static void set_result(struct capture *capture, struct capture_item item)
{
	capture->has_result = true;
	replace_item(&capture->result, item);
}

/* There is one item for an argument, or for a named place. */
static void add_item(capture_item_vec *items, struct capture_item item)
{
	VEC_FOR_EACH (earlier, items) {
		if (earlier->type != VALUE_STRUCT && is_same_place(earlier, &item)) {
			replace_item(earlier, item);
			return;
		}
	}
	VEC_PUSH(items, item);
}

/* For a spec that is known to be right. */
static struct capture_item item_of_spec(const struct capture *capture, const char *spec,
					enum spec_role *role)
{
	struct capture_item item;

	error_free(spec_parse(spec, capture->convention, role, &item));
	return item;
}

/* A function whose capture is being made. */
struct subject {
	const struct module_plan *plan;
	const struct function *function;
	const char *name; /* as shown */
	bool is_read, has_types;
	struct signature signature;
	struct placed_signature placed;
};

/* gcc's clones may have lost or split parameters, which DWARF still lists. */
static bool is_clone(const char *name)
{
	return strstr(name, ".isra.") || strstr(name, ".constprop.") || strstr(name, ".part.");
}

/* NULL if DWARF does not give them. */
static const struct placed_signature *types_of(struct subject *subject)
{
	const struct function *function = subject->function;
	const struct plan_options *options = &subject->plan->planner->options;

	if (!subject->is_read && !function->library && !is_clone(function->name) &&
	    module_signature(subject->plan, function->address, &subject->signature)) {
		subject->has_types = true;
		subject->placed = signature_place(&subject->signature, subject->plan->arch->calling,
						  options->has_field_limit ? options->field_limit :
									     DEFAULT_FIELD_LIMIT);
	}
	subject->is_read = true;
	return subject->has_types ? &subject->placed : NULL;
}

static void add_prototype(struct capture *capture, const struct libc_prototype *prototype,
			  struct wishes wanted)
{
	struct argument_cursor cursor = { 0 };
	enum spec_role role;

	if (wanted.result && prototype->result) {
		AUTO_FREE char *spec = format_string("retval/%s", prototype->result);

		set_result(capture, item_of_spec(capture, spec, &role));
	}
	for (size_t i = 0; wanted.arguments && prototype->parameters[i]; i++) {
		AUTO_FREE char *spec = format_string("arg%zu/%s", i + 1, prototype->parameters[i]);
		struct capture_item item = item_of_spec(capture, spec, &role);
		/* A spec counts words, and on a 32-bit port a file offset takes two. */
		struct type_summary type = { .class = TYPE_INTEGER,
					     .size = item.size,
					     .alignment = item.size,
					     .integer_eighths = 1 };

		if (item.type != VALUE_FLOAT)
			item.place = capture->convention->place_argument(&cursor, &type);
		VEC_PUSH(&capture->arguments, item);
	}
}

static void add_from_types(struct capture *capture, struct subject *subject, struct wishes wanted)
{
	const struct placed_signature *types = types_of(subject);

	if (types) {
		module_lock_types(subject->plan);
		if (wanted.result && types->result.type->class != TYPE_VOID)
			set_result(capture, item_of_value(&types->reader, types->result));
		for (size_t i = 0; wanted.arguments && i < types->parameters.count; i++)
			VEC_PUSH(&capture->arguments,
				 item_of_value(&types->reader, types->parameters.items[i]));
		module_unlock_types(subject->plan);
		return;
	}
	const struct libc_prototype *prototype = libc_prototype(subject->function->name);

	if (prototype)
		add_prototype(capture, prototype, wanted);
}

/* For a spec like arg1/e:color. */
static void find_enumerators(struct capture_item *item, const struct module_plan *plan,
			     const struct function *function)
{
	if (item->type == VALUE_ENUM && !item->enumerators.count && !function->library)
		module_enumerators(plan, function->address, item->type_name, &item->enumerators);
}

static void add_spec(struct capture *capture, const struct trigger *trigger, const char *spec,
		     bool is_by_name)
{
	enum spec_role role;
	struct capture_item item = item_of_spec(capture, spec, &role);

	item.is_by_name = is_by_name;
	if (role == SPEC_RESULT)
		set_result(capture, item);
	else
		add_item(trigger_takes_output(trigger, role) ? &capture->outputs :
							       &capture->arguments,
			 item);
}

/* A pattern may well match functions that lack the name, so only a function's own gets a warning.
 */
static void add_named_spec(struct capture *capture, struct subject *subject,
			   const struct trigger *trigger, const char *spec, bool is_by_name)
{
	const struct placed_signature *types = types_of(subject);
	struct capture_item item = { 0 };

	module_lock_types(subject->plan);
	struct error *error =
		types ? named_spec_resolve(types, spec, trigger->option == 'R', &item) :
			error_new("its types are not known; build it with -g, or write argN");

	module_unlock_types(subject->plan);
	if (!error && trigger->option == 'R' && capture->outputs.count >= CAPTURE_OUTPUT_LIMIT)
		error = error_new("-R shows up to %d values of a call; name fewer",
				  CAPTURE_OUTPUT_LIMIT);
	if (error) {
		capture_item_free(&item);
		error = error_wrap(error, "%s@%s", subject->name, spec);
		if (is_by_name || (types && named_spec_applies(types, spec)))
			log_and_free(error);
		else
			error_free(error);
		return;
	}
	item.is_by_name = is_by_name;
	add_item(trigger->option == 'R' || item.is_of_result ? &capture->outputs :
							       &capture->arguments,
		 item);
}

enum word_meaning { MEANS_SPEC, MEANS_OWN_MODULE, MEANS_OTHER_MODULE };

/* A bare word is a parameter if the function has one of that name, and else a module. */
static enum word_meaning meaning_of(struct subject *subject, const char *word)
{
	if (!spec_is_named(word) || strpbrk(word, "-*[/") ||
	    (types_of(subject) && named_spec_applies(types_of(subject), word)))
		return MEANS_SPEC;
	return text_starts_with(text_base_name(subject->plan->module.path), word) ?
		       MEANS_OWN_MODULE :
		       MEANS_OTHER_MODULE;
}

static bool applies(struct capture *capture, struct subject *subject, const struct trigger *trigger,
		    bool is_by_name)
{
	VEC_FOR_EACH (spec, &trigger->argument_specs) {
		if (strcmp(*spec, AUTO_WORD) != 0 &&
		    meaning_of(subject, *spec) == MEANS_OTHER_MODULE) {
			add_named_spec(capture, subject, trigger, *spec, is_by_name); /* to warn */
			return false;
		}
	}
	return true;
}

/* Where the function's own name asks for its types, the specs of patterns give way. */
static void drop_pattern_specs(struct capture *capture, struct wishes by_name)
{
	VEC_FOR_EACH (item, &capture->arguments)
		by_name.arguments &= !item->is_by_name;
	if (by_name.arguments)
		capture_items_free(&capture->arguments);
	if (by_name.result && !capture->result.is_by_name) {
		replace_item(&capture->result, (struct capture_item){ 0 });
		capture->has_result = false;
	}
}

/* Gives what the trigger leaves to the types. */
static struct wishes add_trigger(struct capture *capture, struct subject *subject,
				 const struct trigger *trigger, bool is_by_name)
{
	struct wishes wanted = { 0 };
	uint32_t flags = trigger->actions.flags;
	size_t spec_count = trigger->argument_specs.count;

	VEC_FOR_EACH (spec, &trigger->argument_specs) {
		if (!strcmp(*spec, AUTO_WORD))
			wanted = (struct wishes){ true, true };
		else if (!spec_is_named(*spec))
			add_spec(capture, trigger, *spec, is_by_name);
		else if (meaning_of(subject, *spec) == MEANS_SPEC)
			add_named_spec(capture, subject, trigger, *spec, is_by_name);
		else
			spec_count--;
	}
	if (!spec_count)
		wanted = (struct wishes){ trigger->option == 'A', trigger->option == 'R' };
	capture->request.flags |= (flags & ACTION_READ_STATM ? CAPTURE_STATM : 0) |
				  (flags & ACTION_READ_PAGE_FAULT ? CAPTURE_PAGE_FAULTS : 0) |
				  (flags & ACTION_STACK ? CAPTURE_NATIVE_STACK : 0);
	return wanted;
}

static void add_for_condition(struct capture *capture, uint32_t argument)
{
	VEC_FOR_EACH (item, &capture->arguments) {
		if (item->argument == argument)
			return;
	}
	AUTO_FREE char *spec = format_string("arg%u", argument);
	enum spec_role role;

	add_item(&capture->arguments, item_of_spec(capture, spec, &role));
}

static void request_result(struct capture *capture, const struct capture_item *result)
{
	const struct aggregate_place *aggregate = &result->aggregate;

	if (aggregate->is_indirect &&
	    result->place.offset == kept_result_address(capture->convention).offset)
		capture->request.flags |= CAPTURE_RESULT_ADDRESS;
	if (result->place.is_in_floats || (aggregate->piece_count && !aggregate->is_indirect))
		capture->request.flags |= CAPTURE_RESULT_FLOATS;
	capture->request.flags |= CAPTURE_RESULT | (result->failure ? CAPTURE_ERRNO : 0);
}

static void list_plain_numbers(const struct capture_item *items, size_t count,
			       struct plain_numbers *out)
{
	size_t end = 0;

	for (const struct capture_item *item = items; item < items + count; item++) {
		if (!item->is_plain || item->target || item->at.source != SOURCE_WORDS)
			return;
		VEC_PUSH(&out->all, { { item_stored_type(item), item->size, item->argument },
				      item->at.offset,
				      UINT64_MAX >> (64 - 8 * item->size) });
		end = MAX(end, item->at.offset + sizeof(uint64_t));
	}
	out->end = end;
}

static void request_values(struct capture *capture, const struct plan_options *options)
{
	struct target_list exit = {
		.request = &capture->request,
		.word_size = capture->convention->word_size,
		.string_size =
			options->string_limit ? options->string_limit + 1 : CAPTURE_STRING_SIZE,
		.limit = CAPTURE_TARGET_LIMIT,
	};
	struct target_list entry = exit;

	if (capture->has_result) {
		request_result(capture, &capture->result);
		targets_add_item(&exit, &capture->result, ITEM_RESULT);
	}
	VEC_FOR_EACH (item, &capture->outputs) {
		if (item->is_of_result)
			request_result(capture, item);
		else
			capture->request.flags |= CAPTURE_RESULT | CAPTURE_KEEPS_WORDS;
		targets_add_item(&exit, item, item->is_of_result ? ITEM_RESULT : ITEM_OUTPUT);
	}
	entry.limit -= exit.targets.count;
	VEC_FOR_EACH (item, &capture->arguments)
		targets_add_item(&entry, item, ITEM_ARGUMENT);
	if (capture->arguments.count)
		list_plain_numbers(capture->arguments.items, capture->arguments.count,
				   &capture->plain_arguments);
	if (capture->has_result && !capture->outputs.count)
		list_plain_numbers(&capture->result, 1, &capture->plain_result);
	capture->targets = entry.targets;
	capture->exit_targets = exit.targets;
	capture->request.target_count = (uint16_t)entry.targets.count;
	capture->request.word_size = (uint8_t)entry.word_size;
	capture->string_size = entry.string_size;
	capture->has_measured_strings = options->string_limit;
}

static bool is_of_library(const struct module_plan *plan, const struct function *function)
{
	const struct elf_function *symbol =
		module_is_static(plan) ?
			elf_symbols_at(module_code(plan).symbols, function->address) :
			NULL;

	return function->library || (symbol && module_is_runtime(plan, symbol)) ||
	       text_starts_with(text_base_name(plan->module.path), "libc.so");
}

static void fill_in(struct capture *capture, struct subject *subject)
{
	const struct module_plan *plan = subject->plan;
	const struct function *function = subject->function;
	const struct plan_options *options = &plan->planner->options;
	struct pattern_subject named = { .name = subject->name,
					 .module_path = plan->module.path,
					 .is_library_call = function->library };
	struct wishes wanted = { options->auto_args, options->auto_args }, by_name = { 0 };
	AUTO_VEC u32_vec tested = { 0 };

	VEC_FOR_EACH (trigger, &options->rules->triggers) {
		if (trigger_wakes(options->rules, trigger) &&
		    pattern_matches(trigger->pattern, &named))
			capture->request.flags |= CAPTURE_WAKES;
		if (!trigger_captures(trigger) || !pattern_matches(trigger->pattern, &named))
			continue;
		bool is_by_name = pattern_is_name(trigger->pattern, subject->name);

		if (!applies(capture, subject, trigger, is_by_name))
			continue;
		struct wishes more = add_trigger(capture, subject, trigger, is_by_name);

		wanted = either(wanted, more);
		if (is_by_name)
			by_name = either(by_name, more);
		if (trigger->condition.argument)
			VEC_PUSH(&tested, trigger->condition.argument);
	}
	drop_pattern_specs(capture, by_name);
	if (options->auto_args) {
		VEC_FOR_EACH (item, &capture->arguments)
			find_enumerators(item, plan, function);
		find_enumerators(&capture->result, plan, function);
	}
	wanted.arguments &= !capture->arguments.count;
	wanted.result &= !capture->has_result;
	if (wanted.arguments || wanted.result)
		add_from_types(capture, subject, wanted);
	VEC_FOR_EACH (argument, &tested)
		add_for_condition(capture, *argument);
	if (capture->has_result && is_of_library(plan, function))
		libc_expect_failure(function->name, &capture->result);
}

static struct capture *capture_of_probe(const struct module_plan *plan, const struct site *site)
{
	const struct usdt_probe *probe = LAST_UP_TO(&plan->probes, site->address);
	struct capture *capture = NEW(struct capture);

	capture->convention = plan->arch->calling;
	capture->site = site->address;
	capture->request.flags = CAPTURE_PROBE;
	capture->probe_name =
		probe_selection_describe(plan->planner->probes, plan->file, module_debug_file(plan),
					 probe, &capture->arguments, &capture->operands);
	request_values(capture, &plan->planner->options);
	capture->request.word_count = (uint16_t)capture->operands.count;
	return capture;
}

struct capture *module_plan_capture(const struct module_plan *plan, uint64_t continuation)
{
	const struct site *site = module_site_at(plan, continuation);
	struct function function = { 0 };

	if (site && site->kind == SITE_PROBE)
		return capture_of_probe(plan, site);
	if (!site || !module_plan_site_function(plan, continuation, &function))
		return NULL;
	const struct plan_options *options = &plan->planner->options;
	AUTO_FREE char *name =
		function_name_to_show(function.name, function.address + function.hook_offset,
				      options->rules->options.style.demangle);
	struct subject subject = { .plan = plan, .function = &function, .name = name };
	struct capture *capture = NEW(struct capture);

	capture->convention = plan->arch->calling;
	capture->site = site->address;
	fill_in(capture, &subject);
	if (subject.has_types)
		signature_free(&subject.signature);
	VEC_FREE(&subject.placed.parameters);
	request_values(capture, options);
	if (!capture->arguments.count && !capture->request.flags)
		capture_free(TAKE(capture));
	return capture;
}

void capture_number(struct capture *capture, uint32_t id, struct map *exit_ids)
{
	const target_vec *targets = &capture->exit_targets;

	capture->request.id = id;
	if (!targets->count)
		return;
	/* Kept words go by this number, so two calls in a chain must not share it. */
	uint64_t key =
		XXH3_64bits_withSeed(targets->items, targets->count * sizeof(*targets->items),
				     capture->request.flags & CAPTURE_KEEPS_WORDS ? id : 0);
	uint64_t *number = map_at(exit_ids, key);

	*number = *number ?: exit_ids->count;
	capture->exit_id = *number <= UINT16_MAX ? (uint16_t)*number : 0;
}

void capture_write_spec(const struct capture *capture, void *room)
{
	struct capture_spec spec = { 0 };

	if (capture)
		spec = (struct capture_spec){ capture->request, capture->exit_id,
					      (uint16_t)(capture->exit_targets.count +
							 capture->operands.count) };
	struct capture_target *targets = mempcpy(room, &spec, sizeof(spec));

	for (size_t i = 0; i < spec.request.target_count; i++)
		*targets++ = capture->targets.items[i];
	for (size_t i = 0; i < spec.exit_target_count; i++)
		memcpy(targets++,
		       capture->probe_name ? (const void *)&capture->operands.items[i] :
					     &capture->exit_targets.items[i],
		       sizeof(*targets));
}

void capture_free(struct capture *capture)
{
	capture_items_free(&capture->arguments);
	capture_items_free(&capture->outputs);
	VEC_FREE(&capture->targets);
	VEC_FREE(&capture->exit_targets);
	VEC_FREE(&capture->operands);
	VEC_FREE(&capture->plain_arguments.all);
	VEC_FREE(&capture->plain_result.all);
	free(capture->probe_name);
	capture_item_free(&capture->result);
	free(capture);
}
