#include "libmcount/signals/native_stack.h"

#include "libmcount/patching/modules.h"
#include "libmcount/recorder.h"
#include "libmcount/surroundings.h"

/* If there are too many, that of the site is still among them. */
static void list_tables(struct area_table *tables, uintptr_t site)
{
	size_t count = 0;

	memset(tables, 0, SESSION_TABLE_LIMIT * sizeof(*tables));
	FOR_EACH_LOADED (module) {
		if (!module->unwind_table)
			continue;
		if (site - module->start < module->size)
			count = MIN(count, SESSION_TABLE_LIMIT - 1);
		if (count < SESSION_TABLE_LIMIT)
			tables[count++] = (struct area_table){ module->start, module->thunks,
							       (uintptr_t)module->unwind_table };
	}
}

static uint32_t ask(enum request_kind kind, uintptr_t site, const void *slot, const void *context)
{
	struct request *request = request_begin();

	if (!request)
		return 0;
	request->stack = (struct stack_origin){
		.site = site,
		.slot = (uintptr_t)slot,
		.context = (uintptr_t)context,
		.libmcount = (uintptr_t)&own_header,
	};
	list_tables(request->tables, site);

	uint32_t number = request_send(request, kind) ? request->number : 0;

	request_end(request);
	return number;
}

uint32_t native_stack_of_call(uintptr_t site, const uintptr_t *slot)
{
	return ask(REQUEST_CALL_STACK, site, slot, NULL);
}

void native_stack_of_crash(const void *context)
{
	ask(REQUEST_CRASH_STACK, 0, NULL, context);
}
