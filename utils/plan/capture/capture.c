#include "utils/plan/capture/capture.h"

#include "utils/base/text.h"
#include "utils/plan/capture/libc.h"
#include "utils/plan/capture/spec.h"
#include "utils/plan/module.h"
#include "utils/trace/names.h"

#define AUTO_WORD "auto-args"
#define GUEST_ACTIONS (ACTION_ARGUMENTS | ACTION_READ_STATM | ACTION_READ_PAGE_FAULT | ACTION_STACK)

static bool captures(const struct trigger *trigger)
{
	return (trigger->actions.flags & GUEST_ACTIONS) || trigger->condition.argument;
}

bool capture_rules_exist(const struct filter_rules *rules)
{
	VEC_FOR_EACH (trigger, &rules->triggers) {
		if (captures(trigger))
			return true;
	}
	return false;
}

bool capture_rules_match(const struct filter_rules *rules, const struct pattern_subject *function)
{
	VEC_FOR_EACH (trigger, &rules->triggers) {
		if (captures(trigger) && pattern_matches(trigger->pattern, function))
			return true;
	}
	return false;
}

static bool is_output(const struct trigger *trigger, enum spec_role role)
{
	return trigger->option == 'R' && role == SPEC_ARGUMENT;
}

static struct error *check_spec(const struct trigger *trigger, const char *spec,
				const struct calling_convention *convention, size_t *output_count)
{
	__attribute__((cleanup(capture_item_free))) struct capture_item item = { 0 };
	enum spec_role role;

	TRY(spec_parse(spec, convention, &role, &item));
	if (!is_output(trigger, role))
		return NULL;
	if ((item.type != VALUE_STRING && item.type != VALUE_STD_STRING) || item.place.is_in_floats)
		return error_new(
			"a call cannot change this argument, so -R has nothing to show; use -A, or /s or /S for a string that the call fills in");
	if (++*output_count > CAPTURE_OUTPUT_LIMIT)
		return error_new("-R shows up to %d arguments of a call; name fewer",
				 CAPTURE_OUTPUT_LIMIT);
	return NULL;
}

struct error *capture_check_rules(const struct filter_rules *rules,
				  const struct calling_convention *convention)
{
	VEC_FOR_EACH (trigger, &rules->triggers) {
		size_t output_count = 0;

		VEC_FOR_EACH (spec, &trigger->argument_specs) {
			if (strcmp(*spec, AUTO_WORD) != 0)
				TRY(error_wrap(
					check_spec(trigger, *spec, convention, &output_count), "%s",
					*spec));
		}
	}
	return NULL;
}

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

static void free_items(capture_item_vec *items)
{
	VEC_FOR_EACH (item, items)
		capture_item_free(item);
	VEC_FREE(items);
}

/* For a spec that is known to be right. */
static struct capture_item item_of_spec(const struct capture *capture, const char *spec,
					enum spec_role *role)
{
	struct capture_item item;

	error_free(spec_parse(spec, capture->convention, role, &item));
	return item;
}

/* libc++'s has the same name, but is three words in another layout. */
static bool is_gnu_string(const struct type_summary *type, uint32_t word_size)
{
	return type->goes_by_reference && text_starts_with(type->name, "basic_string<char,") &&
	       type->size != 3 * word_size;
}

/* `before` is as for place_aggregate(). */
static struct capture_item item_of(const struct capture *capture, const struct type_summary *type,
				   struct value_place place, const struct argument_cursor *before)
{
	static const enum value_type shown_as[] = {
		[TYPE_INTEGER] = VALUE_DECLARED, [TYPE_CHARACTER] = VALUE_CHAR,
		[TYPE_ENUMERATION] = VALUE_ENUM, [TYPE_POINTER] = VALUE_POINTER,
		[TYPE_STRING] = VALUE_STRING,	 [TYPE_FLOAT] = VALUE_FLOAT,
		[TYPE_AGGREGATE] = VALUE_STRUCT,
	};
	struct capture_item item = { .type = shown_as[type->class],
				     .size = (uint8_t)MIN(type->size, 8),
				     .place = place,
				     .is_signed = type->class == TYPE_INTEGER && type->is_signed,
				     .type_name = copy_prefix(type->name, strcspn(type->name, "<")),
				     .type_size = type->size };

	if (type->class == TYPE_FLOAT && type->size > sizeof(double))
		item.size = type->has_long_double && capture->convention->has_x87 ? 10 : 16;
	if (type->class == TYPE_AGGREGATE)
		item.size = type->integer_eighths || type->float_size || type->goes_by_reference ||
			    type->has_members;
	if (type->class == TYPE_AGGREGATE && item.size)
		item.aggregate = capture->convention->place_aggregate(before, type);
	if (is_gnu_string(type, capture->convention->word_size)) {
		item.type = VALUE_STD_STRING;
		item.size = (uint8_t)capture->convention->word_size;
	}
	if (item.aggregate.is_indirect)
		item.place = item.aggregate.pieces[0];
	VEC_APPEND(&item.enumerators, type->enumerators.items, type->enumerators.count);
	if (type->class == TYPE_POINTER) /* to a member function, it has a second word */
		item.size = (uint8_t)capture->convention->word_size;
	return item;
}

static void add_signature(struct capture *capture, const struct signature *signature,
			  struct wishes wanted)
{
	const struct calling_convention *convention = capture->convention;
	struct argument_cursor cursor = { 0 };
	struct value_place place = convention->place_result(&cursor, &signature->result);
	uint32_t integers = 0;

	if (wanted.result && signature->result.class != TYPE_VOID)
		set_result(capture, item_of(capture, &signature->result, place, NULL));
	for (size_t i = 0; wanted.arguments && i < signature->parameters.count; i++) {
		const struct type_summary *type = &signature->parameters.items[i];
		struct argument_cursor before = cursor;

		place = convention->place_argument(&cursor, type);
		if (!place.is_in_floats &&
		    place.offset + 16 > CAPTURE_WORD_LIMIT * convention->word_size)
			return;
		VEC_PUSH(&capture->arguments, item_of(capture, type, place, &before));
		if (type->class != TYPE_FLOAT && integers < UINT8_MAX)
			VEC_LAST(&capture->arguments).argument = (uint8_t)++integers;
	}
}

/* gcc's clones may have lost or split parameters, which DWARF still lists. */
static bool is_clone(const char *name)
{
	return strstr(name, ".isra.") || strstr(name, ".constprop.") || strstr(name, ".part.");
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

static void add_from_types(struct capture *capture, const struct module_plan *plan,
			   const struct function *function, struct wishes wanted)
{
	struct signature signature;

	if (!function->library && !is_clone(function->name) &&
	    module_signature(plan, function->address, &signature)) {
		add_signature(capture, &signature, wanted);
		signature_free(&signature);
		return;
	}
	const struct libc_prototype *prototype = libc_prototype(function->name);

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
		add_item(is_output(trigger, role) ? &capture->outputs : &capture->arguments, item);
}

/* Where the function's own name asks for its types, the specs of patterns give way. */
static void drop_pattern_specs(struct capture *capture, struct wishes by_name)
{
	VEC_FOR_EACH (item, &capture->arguments)
		by_name.arguments &= !item->is_by_name;
	if (by_name.arguments)
		free_items(&capture->arguments);
	if (by_name.result && !capture->result.is_by_name) {
		replace_item(&capture->result, (struct capture_item){ 0 });
		capture->has_result = false;
	}
}

/* Gives what the trigger leaves to the types. */
static struct wishes add_trigger(struct capture *capture, const struct trigger *trigger,
				 bool is_by_name)
{
	struct wishes wanted = { 0 };
	uint32_t flags = trigger->actions.flags;

	if (!trigger->argument_specs.count)
		wanted = (struct wishes){ trigger->option == 'A', trigger->option == 'R' };
	VEC_FOR_EACH (spec, &trigger->argument_specs) {
		if (!strcmp(*spec, AUTO_WORD))
			wanted = (struct wishes){ true, true };
		else
			add_spec(capture, trigger, *spec, is_by_name);
	}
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

/* As many of them as the limits allow. */
static void request_bytes(struct capture *capture, struct value_place place, uint32_t size)
{
	struct capture_request *request = &capture->request;
	uint32_t word_size = capture->convention->word_size, end = place.offset + size;
	uint32_t words = MIN((end + word_size - 1) / word_size, CAPTURE_WORD_LIMIT);

	end = MIN(end, CAPTURE_FLOAT_BYTES);
	if (place.is_in_floats)
		request->float_bytes = (uint8_t)MAX(request->float_bytes, end);
	else
		request->word_count = (uint16_t)MAX(request->word_count, words);
}

static void request_target(struct capture *capture, struct value_place place, enum target_kind kind,
			   uint32_t size)
{
	if (place.is_in_floats || capture->targets.count == CAPTURE_TARGET_LIMIT ||
	    capture->target_bytes + size > CAPTURE_TARGET_BYTES)
		return;
	VEC_PUSH(&capture->targets,
		 { (uint16_t)(place.offset / capture->convention->word_size), false, kind, size });
	capture->target_bytes += size;
	capture->request.target_count++;
	request_bytes(capture, place, capture->convention->word_size);
}

static void request_argument(struct capture *capture, const struct capture_item *item)
{
	const struct aggregate_place *aggregate = &item->aggregate;

	if (item->type == VALUE_STRUCT && !aggregate->is_indirect) {
		for (uint32_t i = 0; i < aggregate->piece_count; i++)
			request_bytes(capture, aggregate->pieces[i],
				      MIN(aggregate->piece_size, CAPTURE_STRUCT_SIZE));
		return;
	}
	request_bytes(capture, item->place, item->size);
	if (item->type == VALUE_POINTER)
		request_target(capture, item->place, TARGET_SYMBOL, TARGET_SYMBOL_SIZE);
	if (item->type == VALUE_STRING)
		request_target(capture, item->place, TARGET_STRING, CAPTURE_STRING_SIZE);
	if (item->type == VALUE_STD_STRING)
		request_target(capture, item->place, TARGET_STD_STRING, CAPTURE_STRING_SIZE);
	if (item->type == VALUE_STRUCT)
		request_target(capture, item->place, TARGET_STRUCT,
			       MIN(item->type_size, CAPTURE_STRUCT_SIZE));
}

static void request_outputs(struct capture *capture)
{
	for (size_t i = 0; i < MIN(capture->outputs.count, CAPTURE_OUTPUT_LIMIT); i++) {
		request_argument(capture, &capture->outputs.items[i]);
		VEC_LAST(&capture->targets).is_output = true;
		capture->request.flags |= CAPTURE_RESULT | CAPTURE_OUTPUTS;
	}
}

static void request_result(struct capture *capture)
{
	const struct capture_item *result = &capture->result;
	enum value_type type = result->type;
	bool is_in_memory = result->aggregate.is_indirect;

	if (type == VALUE_STRUCT && is_in_memory)
		capture->request.result_size =
			(uint16_t)MIN(result->type_size, CAPTURE_STRUCT_SIZE);
	if (is_in_memory && result->place.offset == kept_result_address(capture->convention).offset)
		capture->request.flags |= CAPTURE_RESULT_ADDRESS;
	if (result->place.is_in_floats || type == VALUE_STRUCT)
		capture->request.flags |= CAPTURE_RESULT_FLOATS;
	capture->request.flags |= CAPTURE_RESULT |
				  (type == VALUE_STRING ? CAPTURE_RESULT_STRING : 0) |
				  (type == VALUE_STD_STRING ? CAPTURE_RESULT_STD_STRING : 0) |
				  (type == VALUE_POINTER ? CAPTURE_RESULT_SYMBOL : 0);
}

static void fill_in(struct capture *capture, const struct module_plan *plan,
		    const struct function *function)
{
	const struct plan_options *options = &plan->planner->options;
	AUTO_FREE char *name =
		function_name_to_show(function->name, function->address + function->hook_offset,
				      options->rules->options.style.demangle);
	struct pattern_subject subject = { .name = name,
					   .module_path = plan->module.path,
					   .is_library_call = function->library };
	struct wishes wanted = { options->auto_args, options->auto_args }, by_name = { 0 };
	AUTO_VEC u32_vec tested = { 0 };

	VEC_FOR_EACH (trigger, &options->rules->triggers) {
		if (!captures(trigger) || !pattern_matches(trigger->pattern, &subject))
			continue;
		bool is_by_name = pattern_is_name(trigger->pattern, name);
		struct wishes more = add_trigger(capture, trigger, is_by_name);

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
		add_from_types(capture, plan, function, wanted);
	VEC_FOR_EACH (argument, &tested)
		add_for_condition(capture, *argument);
}

struct capture *module_plan_capture(const struct module_plan *plan, uint64_t continuation)
{
	const struct site *site = module_site_at(plan, continuation);
	struct function function = { 0 };

	if (!site || !module_plan_site_function(plan, continuation, &function))
		return NULL;
	struct capture *capture = NEW(struct capture);

	capture->convention = plan->arch->calling;
	capture->site = site->address;
	fill_in(capture, plan, &function);
	request_outputs(capture); /* first, so that the limits leave room for each */
	VEC_FOR_EACH (item, &capture->arguments)
		request_argument(capture, item);
	if (capture->has_result)
		request_result(capture);
	if (!capture->arguments.count && !capture->request.flags)
		capture_free(TAKE(capture));
	return capture;
}

void capture_free(struct capture *capture)
{
	free_items(&capture->arguments);
	free_items(&capture->outputs);
	VEC_FREE(&capture->targets);
	capture_item_free(&capture->result);
	free(capture);
}
