#include "utils/record/kernel/perf_log.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/base/memory.h"
#include "utils/record/target/proc.h"

/*
 * Thousands of threads that wake at once make megabytes of records before the recorder's turn
 * comes. Setting a buffer up takes time, so many processors get less each.
 */
#define LARGEST_BUFFER (2 * MIB)
#define SMALLEST_BUFFER (64 * KIB)
#define ALL_BUFFERS (4 * MIB)
/* Any user may lock this much a processor, beside what `ulimit -l` allows. */
#define FREE_BUFFER (512 * KIB)
/* Among a tracepoint's flags: it fired in a hardware or a software interrupt. */
#define IN_INTERRUPT 0x18
#define STACK_SIZE (TICK_STACK_WORDS * sizeof(uintptr_t))

struct cpu_buffer {
	struct perf_event_mmap_page *control; /* the mapping keeps the event open */
	uint16_t cpu;
	int event; /* open only if the processes were running */
	struct tracepoint tracepoint; /* its id is 0 if it is for none */
};

struct perf_log {
	VEC(int) events; /* of the threads that were running */
	VEC(struct cpu_buffer) buffers;
	uint64_t lost;
	bool ticks_in_kernel;
	uint64_t address_mask;
	pid_t own_pid; /* a restart also starts the events that the others inherited from */
};

/* With the sample_type below, every record ends in this. */
struct record_trailer {
	int32_t pid, tid;
	uint64_t time;
};

/* It has room for every record that is asked for. */
union raw_record {
	struct {
		struct perf_event_header header;
		union {
			struct {
				int32_t pid, tid;
				char name[TASK_NAME_SIZE];
			} comm;
			struct {
				int32_t pid, parent_pid, tid;
			} fork;
			struct {
				uint64_t id, count;
			} lost;
		};
	};
	char bytes[(TICK_STACK_WORDS + 16) * sizeof(uint64_t)];
};

/* Other recordings of the same user may have taken most of the allowance. */
static struct perf_event_mmap_page *map_buffer(int event, size_t size)
{
	for (size_t page = (size_t)getpagesize(); size >= page; size /= 2) {
		void *control =
			mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);

		if (control != MAP_FAILED)
			return control;
	}
	return NULL;
}

static size_t buffer_size(size_t cpu_count)
{
	struct rlimit lockable = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &lockable);
	size_t size = lockable.rlim_cur >= ALL_BUFFERS ? LARGEST_BUFFER : FREE_BUFFER;

	while (size > SMALLEST_BUFFER && size * cpu_count > ALL_BUFFERS)
		size /= 2;
	return size;
}

static void ask_for_ticks(struct perf_event_attr *attributes,
			  const struct perf_log_options *options)
{
	attributes->config = PERF_COUNT_SW_TASK_CLOCK;
	attributes->sample_period = options->tick_period_ns;
	attributes->exclude_kernel = false;
	/* The first of the chain is where the program is, or entered the kernel, on any machine. */
	attributes->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attributes->exclude_callchain_kernel = true;
	attributes->sample_max_stack = 1;
	if (options->wants_stacks) {
		attributes->sample_type |= PERF_SAMPLE_STACK_USER;
		attributes->sample_stack_user = STACK_SIZE;
	}
	if (options->wants_stacks && options->link_register) {
		attributes->sample_type |= PERF_SAMPLE_REGS_USER;
		attributes->sample_regs_user = 1ULL << options->link_register;
	}
}

static int open_event(struct perf_event_attr *attributes, pid_t pid, int cpu)
{
	long event = syscall(SYS_perf_event_open, attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	/* Ticks in the kernel need more privilege than the rest. */
	if (event < 0 && errno == EACCES && !attributes->exclude_kernel &&
	    attributes->type == PERF_TYPE_SOFTWARE) {
		attributes->exclude_kernel = true;
		event = syscall(SYS_perf_event_open, attributes, pid, cpu, -1,
				PERF_FLAG_FD_CLOEXEC);
	}
	return (int)event;
}

/* An event is for one thread and those that it starts, so each that runs already needs its own. */
static bool follow_running(struct perf_log *log, struct perf_event_attr *attributes,
			   const u32_vec *pids, size_t first_buffer)
{
	AUTO_VEC u32_vec tids = { 0 };
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	attributes->inherit = true;
	VEC_FOR_EACH (pid, pids)
		proc_threads((pid_t)*pid, &tids);
	VEC_FOR_EACH (tid, &tids) {
		for (size_t i = first_buffer; i < log->buffers.count; i++) {
			const struct cpu_buffer *buffer = &log->buffers.items[i];
			int event = open_event(attributes, (pid_t)*tid, buffer->cpu);

			if (event < 0 && errno == ESRCH)
				break;
			if (event < 0)
				return false;
			VEC_PUSH(&log->events, event);
			if (ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, buffer->event) ||
			    ioctl(event, PERF_EVENT_IOC_ENABLE, 0))
				return false;
		}
	}
	return true;
}

static bool add_buffers(struct perf_log *log, struct perf_event_attr *attributes, pid_t pid,
			const struct perf_log_options *options, struct tracepoint tracepoint)
{
	size_t cpu_count = (size_t)sysconf(_SC_NPROCESSORS_CONF), size = buffer_size(cpu_count);
	size_t first_buffer = log->buffers.count, first_event = log->events.count;
	bool is_for_all = pid < 0;

	attributes->disabled = !is_for_all;
	attributes->enable_on_exec = attributes->inherit = !is_for_all && !options->running;
	attributes->use_clockid = true;
	attributes->clockid = options->posix_clock;
	/* The kernel will not map an inherited event that is for every processor. */
	for (size_t cpu = 0; cpu < cpu_count; cpu++) {
		int event = open_event(attributes, pid, (int)cpu);

		if (event < 0 && errno == ENODEV)
			continue; /* it is offline */
		struct perf_event_mmap_page *control = event < 0 ? NULL : map_buffer(event, size);

		if (event >= 0)
			VEC_PUSH(&log->events, event);
		if (!control)
			return false;
		VEC_PUSH(&log->buffers, { control, (uint16_t)cpu, event, tracepoint });
	}
	if (options->running && !is_for_all)
		return follow_running(log, attributes, options->running, first_buffer);
	while (log->events.count > first_event)
		close(VEC_POP(&log->events));
	return true;
}

struct perf_log *perf_log_new(void)
{
	return NEW(struct perf_log);
}

struct perf_log *perf_log_open(pid_t pid, const struct perf_log_options *options)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.exclude_kernel = true,
		.exclude_hv = true,
		.context_switch = options->wants_switches,
		.comm = true,
		.task = true,
	};
	struct perf_log *log = perf_log_new();

	log->own_pid = getpid();
	log->address_mask = ~options->tag_bits;
	if (options->tick_period_ns)
		ask_for_ticks(&attributes, options);
	if (add_buffers(log, &attributes, pid, options, (struct tracepoint){ 0 })) {
		log->ticks_in_kernel = !attributes.exclude_kernel;
		return log;
	}
	int cause = errno;

	perf_log_close(log);
	errno = cause;
	return NULL;
}

bool perf_log_add_tracepoint(struct perf_log *log, const struct tracepoint *tracepoint, pid_t pid,
			     const struct perf_log_options *options)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_TRACEPOINT,
		.config = tracepoint->id,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN |
			       PERF_SAMPLE_RAW,
		.sample_id_all = true,
		.exclude_callchain_kernel = true,
		.exclude_callchain_user = tracepoint->kind != PERF_SYSTEM_CALL,
		.sample_max_stack = 1,
	};

	return add_buffers(log, &attributes, pid, options, *tracepoint);
}

void perf_log_close(struct perf_log *log)
{
	VEC_FOR_EACH (buffer, &log->buffers)
		munmap(buffer->control, buffer->control->data_offset + buffer->control->data_size);
	VEC_FREE(&log->buffers);
	VEC_FOR_EACH (event, &log->events)
		close(*event);
	VEC_FREE(&log->events);
	free(log);
}

void perf_log_enable_all(bool is_enabled)
{
	prctl(is_enabled ? PR_TASK_PERF_EVENTS_ENABLE : PR_TASK_PERF_EVENTS_DISABLE);
}

/* A record may run over the buffer's end. */
static void copy_out(const struct perf_event_mmap_page *control, uint64_t position, void *to,
		     size_t size)
{
	const char *data = (const char *)control + control->data_offset;
	size_t start = position & (control->data_size - 1);
	size_t first = MIN(size, control->data_size - start);

	memcpy(to, data + start, first);
	memcpy((char *)to + first, data, size - first);
}

static enum note_kind kind_of_switch(uint16_t misc)
{
	if (!(misc & PERF_RECORD_MISC_SWITCH_OUT))
		return NOTE_SCHED_IN;
	return misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? NOTE_SCHED_PREEMPTED : NOTE_SCHED_OUT;
}

/* The size asked for comes before the stack, and the size that could be read after it. */
static uint64_t *take_stack(const uint64_t *start, const uint64_t *end, uint64_t address_mask)
{
	const size_t size_in_words = STACK_SIZE / sizeof(*end);

	if (end - start < (ptrdiff_t)size_in_words + 2)
		return NULL;
	const uint64_t *bytes = end - 1 - size_in_words;
	uintptr_t words[TICK_STACK_WORDS] = { 0 };
	/* If the register was asked for, it follows a word that names the ABI. */
	size_t first = bytes - start > 2;
	uint64_t *stack = NEW_ARRAY(uint64_t, TICK_STACK_WORDS);

	words[0] = first ? (uintptr_t)bytes[-2] : 0;
	memcpy(words + first, bytes, (size_t)MIN(end[-1], STACK_SIZE - first * sizeof(*words)));
	for (size_t i = 0; i < TICK_STACK_WORDS; i++)
		stack[i] = words[i] & address_mask;
	return stack;
}

/* Its words are the ids, the time, the length of the chain, the chain and perhaps the stack. */
static void take_tick(const struct perf_log *log, const union raw_record *raw, uint16_t cpu,
		      perf_record_vec *records)
{
	uint64_t words[sizeof(raw->bytes) / sizeof(uint64_t)];
	size_t count = (raw->header.size - sizeof(raw->header)) / sizeof(*words);
	struct record_trailer start;

	memcpy(words, raw->bytes + sizeof(raw->header), count * sizeof(*words));
	memcpy(&start, words, sizeof(start));
	if (count < 3 || words[2] > count - 3 || start.pid == log->own_pid)
		return;
	const uint64_t *stack = words + 3 + words[2];
	struct perf_record record = { .time = start.time,
				      .tid = start.tid,
				      .cpu = cpu,
				      .kind = PERF_TICK,
				      .tick = { .address = words[2] ? stack[-1] : 0,
						.pid = start.pid } };

	record.tick.stack = take_stack(stack, words + count, log->address_mask);
	VEC_PUSH(records, record);
}

static int64_t field_in(struct cursor data, struct tracepoint_field field)
{
	unsigned spare = 64 - 8 * MAX(field.size, 1);

	cursor_bytes(&data, field.offset);
	return (int64_t)(cursor_fixed(&data, field.size) << spare) >> spare;
}

/* It has the ids, the time, the length of the chain, the chain, and the size of the data. */
static void take_tracepoint(const union raw_record *raw, const struct cpu_buffer *buffer,
			    perf_record_vec *records)
{
	const struct tracepoint *tracepoint = &buffer->tracepoint;
	struct cursor in =
		cursor_of(raw->bytes + sizeof(raw->header), raw->header.size - sizeof(raw->header));
	struct perf_record record = { .cpu = buffer->cpu, .kind = tracepoint->kind };

	record.call.pid = (int32_t)cursor_fixed(&in, sizeof(int32_t));
	record.tid = (int32_t)cursor_fixed(&in, sizeof(int32_t));
	record.time = cursor_fixed(&in, sizeof(uint64_t));
	for (uint64_t left = cursor_fixed(&in, sizeof(left)); left && !in.failed; left--)
		record.call.address = cursor_fixed(&in, sizeof(uint64_t));
	cursor_fixed(&in, sizeof(uint32_t));
	record.call.number = (int32_t)field_in(in, tracepoint->fields[0]);
	record.call.result = field_in(in, tracepoint->fields[1]);
	if (record.kind == PERF_WAKING) {
		int32_t waker = record.call.result & IN_INTERRUPT ? 0 : record.tid;

		record.tid = record.call.number;
		record.waker = waker;
	}
	if (!in.failed)
		VEC_PUSH(records, record);
}

static void take_record(struct perf_log *log, const union raw_record *raw, uint16_t cpu,
			perf_record_vec *records)
{
	struct record_trailer trailer;

	memcpy(&trailer, raw->bytes + raw->header.size - sizeof(trailer), sizeof(trailer));
	struct perf_record record = { .time = trailer.time, .tid = trailer.tid, .cpu = cpu };

	switch (raw->header.type) {
	case PERF_RECORD_SWITCH:
		record.kind = kind_of_switch(raw->header.misc);
		break;
	case PERF_RECORD_COMM:
		record.kind = NOTE_TASK_NAME;
		record.tid = raw->comm.tid; /* one thread may name another */
		memcpy(record.name, raw->comm.name, sizeof(record.name) - 1);
		break;
	case PERF_RECORD_FORK:
		record.kind = NOTE_TASK_NEW;
		record.tid = raw->fork.tid; /* the trailer has its parent's */
		break;
	case PERF_RECORD_EXIT:
		record.kind = NOTE_TASK_EXIT;
		break;
	case PERF_RECORD_LOST:
		log->lost += raw->lost.count;
		return;
	default:
		return;
	}
	if (trailer.pid != log->own_pid)
		VEC_PUSH(records, record);
}

double perf_log_read(struct perf_log *log, perf_record_vec *records)
{
	double fullest = 0;

	VEC_FOR_EACH (buffer, &log->buffers) {
		struct perf_event_mmap_page *control = buffer->control;
		/* Acquires the records before it. */
		uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
		uint64_t tail = control->data_tail;
		union raw_record raw;

		if (head == tail)
			continue;
		fullest = MAX(fullest, (double)(head - tail) / (double)control->data_size);
		for (; tail < head; tail += raw.header.size) {
			copy_out(control, tail, &raw, sizeof(raw.header));
			if (raw.header.size > sizeof(raw))
				continue;
			copy_out(control, tail, &raw, raw.header.size);
			if (raw.header.type == PERF_RECORD_SAMPLE && buffer->tracepoint.id)
				take_tracepoint(&raw, buffer, records);
			else if (raw.header.type == PERF_RECORD_SAMPLE)
				take_tick(log, &raw, buffer->cpu, records);
			else
				take_record(log, &raw, buffer->cpu, records);
		}
		/* Releases their room to the kernel. */
		__atomic_store_n(&control->data_tail, tail, __ATOMIC_RELEASE);
	}
	return fullest;
}

uint64_t perf_log_highest_rate(void)
{
	AUTO_VEC byte_vec text = { 0 };

	error_free(file_read("/proc/sys/kernel/perf_event_max_sample_rate", KIB, &text));
	VEC_PUSH(&text, '\0');
	return strtoull((const char *)text.items, NULL, 10) / 2 ?: UINT64_MAX;
}

bool perf_log_ticks_in_kernel(const struct perf_log *log)
{
	return log->ticks_in_kernel;
}

uint64_t perf_log_lost(const struct perf_log *log)
{
	return log->lost;
}
