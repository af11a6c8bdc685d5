#include "utils/record/kernel/system_calls.h"

#include <sys/syscall.h>

#include "utils/base/file.h"
#include "utils/base/text.h"

#define LARGEST_ERRNO 4095
#define FIRST_RESTART 512

/* The C library's list for this machine: see utils/record/rules.mk. */
static const struct {
	int32_t number;
	const char *name;
} system_calls[] = {
#include "system_call_names.h"
};

void kernel_names_free(struct kernel_names *names)
{
	map_free(&names->arcs);
	map_free(&names->name_of_thread);
	string_map_free(&names->names);
}

static char *name_of_call(int32_t number)
{
	for (size_t i = 0; i < COUNT_OF(system_calls); i++) {
		if (system_calls[i].number == number)
			return format_string("sys_%s", system_calls[i].name);
	}
	return format_string("sys_%d", (int)number);
}

uint32_t system_call_arc(struct kernel_names *names, struct catalog *catalog, int32_t number)
{
	uint64_t *arc = map_at(&names->arcs, (uint32_t)number);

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

void system_call_put_result(byte_vec *payload, int64_t result)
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

const char *kernel_thread_name(struct kernel_names *names, int32_t tid)
{
	uint64_t *name = map_at(&names->name_of_thread, (uint32_t)tid);

	if (!*name) {
		AUTO_FREE char *path = format_string("/proc/%d/comm", (int)tid);
		AUTO_VEC byte_vec text = { 0 };
		AUTO(error_free) struct error *error = file_read(path, KIB, &text);

		*name = (uintptr_t)string_map_at(&names->names,
						 error ? "" : text_trim((char *)text.items))
				->key;
	}
	return (const char *)(uintptr_t)*name;
}
