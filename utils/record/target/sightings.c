#include "utils/record/target/sightings.h"

#include <unistd.h>

#include "utils/base/units.h"
#include "utils/record/target/proc.h"

/* For all threads together. */
#define PATIENCE_NS NS_PER_MS
#define NAP_US 20

static long waits_of(pid_t tid)
{
	return proc_status(tid, "voluntary_ctxt_switches");
}

static long writes_of(pid_t tid)
{
	AUTO_FREE char *name = format_string("task/%d/io", tid);
	AUTO_VEC byte_vec text = { 0 };
	const char *line =
		proc_read(tid, name, &text) ? strstr((char *)text.items, "syscw:") : NULL;

	return line ? strtol(line + strlen("syscw:"), NULL, 10) : -1;
}

/* False if it is running. One that waits outside any call gives no sighting. */
static bool look(struct sightings *sightings, pid_t tid)
{
	struct sighting seen = { .tid = tid, .waits = waits_of(tid), .writes = writes_of(tid) };
	AUTO_VEC byte_vec text = { 0 };
	char *rest = proc_read(tid, "syscall", &text) ? (char *)text.items : "-1";

	if (*rest == 'r' || *rest == '-')
		return *rest == '-';
	seen.number = strtoull(rest, &rest, 10);
	for (size_t i = 0; i < COUNT_OF(seen.arguments); i++)
		seen.arguments[i] = strtoull(rest, &rest, 16);
	seen.sp = strtoull(rest, &rest, 16);
	seen.pc = strtoull(rest, &rest, 16);
	VEC_PUSH(&sightings->list, seen);
	return true;
}

/* While the caller runs there the thread does not, and so enters no call unseen. */
static void take_processor(struct sightings *sightings, pid_t tid)
{
	const int fields_after_name = 37;
	AUTO_VEC byte_vec text = { 0 };
	const char *field = proc_read(tid, "stat", &text) ? strrchr((char *)text.items, ')') : NULL;
	cpu_set_t one = { 0 };

	for (int i = 0; field && i < fields_after_name; i++)
		field = strchr(field + 1, ' ');
	if (!field || (!CPU_COUNT(&sightings->own_processors) &&
		       sched_getaffinity(0, sizeof(one), &sightings->own_processors)))
		return;
	CPU_SET(strtoul(field, NULL, 10), &one);
	sched_setaffinity(0, sizeof(one), &one);
}

void sightings_add(struct sightings *sightings, pid_t tid)
{
	while (!look(sightings, tid)) {
		sightings->end_ns = sightings->end_ns ?: monotonic_ns() + PATIENCE_NS;
		if (monotonic_ns() >= sightings->end_ns) {
			take_processor(sightings, tid);
			look(sightings, tid);
			return;
		}
		usleep(NAP_US);
	}
}

/* The stop itself is one more wait, and ends one write. */
bool sighting_is_of_last_call(const struct sighting *seen)
{
	return waits_of(seen->tid) <= seen->waits + 1 && writes_of(seen->tid) <= seen->writes + 1;
}

const struct sighting *sightings_find(const struct sightings *sightings, pid_t tid,
				      const struct remote_ops *ops,
				      const struct remote_registers *registers)
{
	const uint64_t *words = registers->words;

	VEC_FOR_EACH (seen, &sightings->list) {
		if (seen->tid == tid && seen->number == words[ops->rewinding->number] &&
		    seen->sp == words[ops->sp] && seen->pc == words[ops->pc] &&
		    !memcmp(seen->arguments + 1, words + 1,
			    sizeof(seen->arguments) - sizeof(*words)))
			return seen;
	}
	return NULL;
}

void sightings_end(struct sightings *sightings)
{
	if (CPU_COUNT(&sightings->own_processors))
		sched_setaffinity(0, sizeof(sightings->own_processors), &sightings->own_processors);
	VEC_FREE(&sightings->list);
	*sightings = (struct sightings){ 0 };
}
