#include "cmds/cli/abbreviation.h"

#include <string.h>

#include "utils/base/memory.h"

const char options_of_uftrace[] =
	" Event agent argument auto-args avg-self avg-total buffer caller-filter chrome clock "
	"color column-offset column-view data debug debug-domain demangle depth diff diff-policy "
	"disable estimate-return event-full filter flame-graph flat force format graphviz help "
	"hide host keep-pid kernel kernel-buffer kernel-depth kernel-full kernel-only "
	"kernel-skip-out libmcount-path libmcount-single libname library-path list-event "
	"loc-filter logfile match max-stack mermaid nest-libcall no-args no-comment no-event "
	"no-libcall no-merge no-pager no-pltbind no-randomize-addr no-sched no-sched-preempt nop "
	"notrace num-thread opt-file output-fields patch pid port record report retval rt-prio "
	"run-cmd sample-time script signal size-filter sort sort-column srcline symbols task "
	"task-newline tid time time-filter time-range unpatch usage verbose version watch "
	"with-syms ";

char *uftrace_expand_option(const char *typed)
{
	AUTO_FREE char *start = format_string(" %s", typed);
	const char *found = strstr(options_of_uftrace, start);

	if (!found || strchr(typed, ' ') || strstr(found + 1, start))
		return NULL;
	return copy_prefix(found + 1, strcspn(found + 1, " "));
}
