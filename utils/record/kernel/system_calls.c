#include "utils/record/kernel/system_calls.h"

#include <sys/syscall.h>

#define LARGEST_ERRNO 4095
#define FIRST_RESTART 512

/* The C library's list for this machine: see utils/record/rules.mk. */
static const struct {
	int32_t number;
	const char *name;
} system_calls[] = {
#include "system_call_names.h"
};

static char *name_of_call(int32_t number)
{
	for (size_t i = 0; i < COUNT_OF(system_calls); i++) {
		if (system_calls[i].number == number)
			return format_string("sys_%s", system_calls[i].name);
	}
	return format_string("sys_%d", (int)number);
}

static uint32_t arc_of_call(struct map *arcs, struct catalog *catalog, int32_t number)
{
	uint64_t *arc = map_at(arcs, (uint32_t)number);

	if (*arc)
		return (uint32_t)*arc - 1;
	AUTO_FREE char *name = name_of_call(number);
	/* Like a library call, it is no code that an order or a profile could be for. */
	struct function function = {
		.module = catalog_add_module(
			catalog, &(struct module){ .path = KERNEL_MODULE, .identity = "" }),
		.address = (uint32_t)number,
		.name = name,
		.file = "",
		.library = KERNEL_MODULE,
	};

	*arc = 1 +
	       catalog_add_arc(catalog,
			       &(struct arc){ .function = catalog_add_function(catalog, &function),
					      .caller_module = NO_INDEX });
	return (uint32_t)*arc - 1;
}

/* Programs never see those from 512 on, with which a signal interrupts a call. */
static const char *name_of_error(int number)
{
	static const char *const restarts[] = { "ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
						NULL, "ERESTART_RESTARTBLOCK" };
	size_t restart = (size_t)(number - FIRST_RESTART);

	return restart < COUNT_OF(restarts) ? restarts[restart] : strerrorname_np(number);
}

/* As libc would give it: a failure is -1 and an errno. */
static void put_result(byte_vec *payload, int64_t result)
{
	const char *error =
		result < 0 && result >= -LARGEST_ERRNO ? name_of_error((int)-result) : NULL;

	payload_put_value(payload, &(struct value){ .type = VALUE_DECLARED,
						    .size = sizeof(long),
						    .number = (uint64_t)(error ? -1 : result) });
	if (error)
		payload_put_value(payload, &(struct value){ .type = VALUE_ERRNO,
							    .number = (uint64_t)-result,
							    .text = error,
							    .text_length = strlen(error) });
}

struct event system_call_begin(struct system_call *call, const struct perf_record *record,
			       struct catalog *catalog, struct map *arcs)
{
	*call = (struct system_call){ true, record->call.number,
				      arc_of_call(arcs, catalog, record->call.number) };
	return (struct event){ record->time, call->arc, EVENT_ENTER, 0 };
}

struct event system_call_abandon(struct system_call *call, uint64_t time)
{
	call->is_open = false;
	return (struct event){ time, call->arc, EVENT_EXIT_ESTIMATED, 0 };
}

struct event system_call_end(struct system_call *call, const struct perf_record *record,
			     byte_vec *result)
{
	bool returns = record->kind == PERF_SYSTEM_RETURN && record->call.number == call->number;
	struct event exit = system_call_abandon(call, record->time);

	result->count = 0;
	if (returns)
		put_result(result, record->call.result);
	/* rt_sigreturn comes back with no number, and with whatever it has restored as a result. */
	if (returns || record->kind == NOTE_TASK_EXIT || record->call.number < 0)
		exit.kind = EVENT_EXIT;
	return exit;
}
