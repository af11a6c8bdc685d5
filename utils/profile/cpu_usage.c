#include "utils/profile/cpu_usage.h"

#include <inttypes.h>

#include "utils/base/by_address.h"
#include "utils/trace/scheduler_records.h"

#define WORD_BITS 64

/* A thread's time on one processor, up to its next stay. */
struct stay {
	uint64_t since_ns;
	uint32_t cpu;
};

struct thread_stays {
	VEC(struct stay) stays;
	uint64_t last_record_ns;
};

struct cpu_observer {
	struct call_observer observer;
	struct cpu_usage *usage;
	const struct catalog *catalog;
	VEC(struct thread_stays) threads;
	struct map by_tid; /* -> index + 1 */
};

void cpu_usage_free(struct cpu_usage *usage)
{
	VEC_FOR_EACH (cpus, &usage->rows)
		VEC_FREE(cpus);
	VEC_FREE(&usage->rows);
}

static void take_record(struct cpu_observer *self, const struct scheduler_record *record)
{
	/* Another thread may have made these, on its own processor. */
	if (record->kind == NOTE_TASK_NEW || record->kind == NOTE_TASK_NAME ||
	    record->cpu == NO_INDEX)
		return;
	uint64_t *position = map_at(&self->by_tid, (uint32_t)record->tid);

	if (!*position) {
		VEC_PUSH(&self->threads, { 0 });
		*position = self->threads.count;
	}
	struct thread_stays *thread = &self->threads.items[*position - 1];
	/* Any record but a switch in tells where the thread has been running. */
	uint64_t since_ns = record->kind == NOTE_SCHED_IN && thread->stays.count ?
				    record->time :
				    thread->last_record_ns;

	if (!thread->stays.count || VEC_LAST(&thread->stays).cpu != record->cpu)
		VEC_PUSH(&thread->stays, { since_ns, record->cpu });
	thread->last_record_ns = record->time;
}

static void observe(struct call_observer *observer, const struct timed_call *call, uint64_t weight)
{
	struct cpu_observer *self = CONTAINER_OF(observer, struct cpu_observer, observer);
	const uint64_t *position =
		map_find(&self->by_tid, (uint32_t)self->catalog->tasks.items[call->task].tid);

	(void)weight;
	if (!position)
		return;
	const struct thread_stays *thread = &self->threads.items[*position - 1];
	const struct stay *stay = LAST_UP_TO(&thread->stays, call->start);
	cpu_set *cpus = &self->usage->rows.items[call->row];

	for (; stay <= &VEC_LAST(&thread->stays) && stay->since_ns <= call->start + call->total;
	     stay++) {
		VEC_RESIZE(cpus, MAX(cpus->count, stay->cpu / WORD_BITS + 1));
		cpus->items[stay->cpu / WORD_BITS] |= 1ULL << stay->cpu % WORD_BITS;
	}
}

struct error *cpu_usage_add(struct cpu_usage *usage, struct summary *summary,
			    const struct summary_input *input)
{
	struct trace *trace = input->selection->trace;
	AUTO_VEC scheduler_record_vec records = { 0 };
	struct cpu_observer observer = { .observer = { observe },
					 .usage = usage,
					 .catalog = input->selection->catalog };

	TRY(trace_scheduler_records(trace, &records));
	VEC_FOR_EACH (record, &records)
		take_record(&observer, record);
	if (!observer.threads.count)
		return error_as(
			ERROR_NO_SCHEDULER_EVENTS,
			error_new("%s has no scheduler events, which the cpu fields come from",
				  trace_directory(trace)));
	VEC_RESIZE(&usage->rows, summary->rows.count);
	struct error *error = summary_observe_again(summary, input, &observer.observer);

	VEC_FOR_EACH (thread, &observer.threads)
		VEC_FREE(&thread->stays);
	VEC_FREE(&observer.threads);
	map_free(&observer.by_tid);
	return error;
}

uint64_t cpu_set_count(const cpu_set *cpus)
{
	uint64_t count = 0;

	VEC_FOR_EACH (word, cpus)
		count += (unsigned)__builtin_popcountll(*word);
	return count;
}

char *cpu_set_as_mask(const cpu_set *cpus)
{
	char *text = copy_string("");

	for (size_t word = cpus->count; word--;) {
		AUTO_FREE char *higher = text;

		text = format_string(*higher ? "%s%016" PRIx64 : "%s0x%" PRIx64, higher,
				     cpus->items[word]);
	}
	return text;
}

static bool has_cpu(const cpu_set *cpus, size_t cpu)
{
	return cpu / WORD_BITS < cpus->count && cpus->items[cpu / WORD_BITS] >> cpu % WORD_BITS & 1;
}

char *cpu_set_as_list(const cpu_set *cpus)
{
	char *text = copy_string("");

	for (size_t cpu = 0; cpu < cpus->count * WORD_BITS; cpu++) {
		bool continues_run = cpu && has_cpu(cpus, cpu - 1);

		if (!has_cpu(cpus, cpu) || (continues_run && has_cpu(cpus, cpu + 1)))
			continue;
		AUTO_FREE char *lower = text;

		text = format_string("%s%s%zu", lower,
				     continues_run ? "-" :
				     *lower	   ? "," :
						     "",
				     cpu);
	}
	return text;
}
