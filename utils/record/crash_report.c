#include "utils/record/crash_report.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>

#include "utils/elf/demangle.h"

static bool is_fault(int signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
	       signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

void crash_report_make(struct crash_report *crash, const struct streams *streams, int wait_status,
		       bool saw_every_call)
{
	const struct last_stack *last = &streams->last_stack;
	const struct catalog *catalog = streams->namer.catalog;
	int32_t native_tid;

	crash->signal = last->signal ?: WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
	if (!is_fault(crash->signal))
		return;
	crash->tid = last->tid;
	crash->depth = saw_every_call ? last->depth : 0;
	for (size_t i = 0; i < MIN(crash->depth, COUNT_OF(last->arcs)); i++) {
		const struct function *function = catalog_callee(catalog, last->arcs[i]);

		VEC_PUSH(&crash->traced_stack,
			 *function->name ? demangle(function->name, DEMANGLE_SIMPLE) :
					   format_string("<%" PRIx64 ">", function->address));
	}
	const native_frame_vec *native =
		request_server_native_stack(streams->namer.server, &native_tid);

	for (size_t i = 0; native_tid == last->tid && i < native->count; i++) {
		const struct native_frame *frame = &native->items[i];

		VEC_PUSH(&crash->native_stack,
			 *frame->name ? format_string("%s+%#" PRIx64, frame->name, frame->offset) :
					format_string("%#" PRIx64, frame->address));
	}
}

void crash_report_free(struct crash_report *crash)
{
	text_vec_free(&crash->traced_stack);
	text_vec_free(&crash->native_stack);
}
