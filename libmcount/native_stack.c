#include "libmcount/native_stack.h"

#include "libmcount/links.h"
#include "libmcount/recorder.h"

/* The linker's name for this library's first byte. */
extern HIDDEN const char own_start[] __asm__("__ehdr_start");

static uint32_t ask(enum request_kind kind, uintptr_t site, const void *slot, const void *context)
{
	struct request *request = request_begin();

	if (!request)
		return 0;
	request->stack = (struct stack_origin){
		.site = site,
		.slot = (uintptr_t)slot,
		.context = (uintptr_t)context,
		.libmcount = (uintptr_t)own_start,
		.stubs = (uintptr_t)stubs,
		.return_addresses = (uintptr_t)&tables.links[0].return_address,
		.stub_count = STUB_COUNT,
		.stub_size = STUB_SIZE,
		.link_size = LINK_SIZE,
	};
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
