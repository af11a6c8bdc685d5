#include "utils/explain/absences.h"

#include "utils/base/by_address.h"
#include "utils/trace/samples/stored.h"

static bool is_tick(enum sample_kind kind)
{
	return kind == SAMPLE_PROGRAM || kind == SAMPLE_UNTIMED || kind == SAMPLE_TRACER;
}

struct absences absences_load(const struct trace *trace, uint32_t task, uint64_t from, uint64_t to)
{
	static const enum time_use uses[SAMPLE_KINDS] = { [SAMPLE_WAIT] = USE_WAITING,
							  [SAMPLE_PREEMPTION] = USE_PREEMPTED,
							  [SAMPLE_STALL] = USE_TRACER };
	struct absences absences = { 0 };
	if (!trace_has_own_times(trace))
		return absences;
	struct sample_reader reader = trace_samples(trace, task);
	uint64_t absent_until = 0;
	for (struct sample sample; sample_read(&reader, &sample);) {
		struct absence absence = { sample.time + sample.amount,
					   MAX(sample.time, absent_until), uses[sample.kind] };
		absences.has_switches |=
			sample.kind == SAMPLE_WAIT || sample.kind == SAMPLE_PREEMPTION;
		if (absence.use != USE_RUNNING && absence.to > absence.from) {
			absent_until = absence.to;
			if (absence.to > from && absence.from < to)
				VEC_PUSH(&absences.all, absence);
		} else if (is_tick(sample.kind) && sample.time >= MAX(from, absent_until) &&
			   sample.time < to) {
			absences.ticks++;
			absences.ticks_in_hooks += sample.kind == SAMPLE_TRACER;
		}
	}
	return absences;
}

uint64_t absences_sum(const struct absences *absences, enum time_use use, uint64_t from,
		      uint64_t to)
{
	uint64_t ns = 0;
	for (size_t i = COUNT_UP_TO(&absences->all, from); i < absences->all.count; i++) {
		const struct absence *absence = &absences->all.items[i];
		if (absence->from >= to)
			break;
		ns += absence->use == use ? MIN(absence->to, to) - MAX(absence->from, from) : 0;
	}
	return ns;
}
