#include "utils/record/target/intervention.h"

#include <inttypes.h>
#include <sched.h>
#include <unistd.h>

#include "arch/arch.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/protocol/fd_socket.h"
#include "utils/record/stack/stack_copies.h"
#include "utils/record/target/admission.h"
#include "utils/record/target/guest_image.h"
#include "utils/record/target/loaded_modules.h"
#include "utils/record/target/resident_guest.h"
#include "utils/record/target/second_calls.h"

/* For a moment at which no thread is inside the loader, or on its way home from a dead recorder. */
#define PATIENCE_NS (10 * NS_PER_S)
#define FEWEST_TRIES 3
/* On a starved machine, few fit in that time. */
#define PATIENT_TRIES 50
#define FIRST_NAP_US 200
#define LONGEST_NAP_US 20000

/* One try at one process. */
struct visit {
	const struct intervention *intervention;
	const struct guest_files *files;
	struct intervention_result *result;
	pid_t pid, tid;
	unsigned tries; /* before this one */
	struct mappings mappings;
	struct resident_guest guest;
	struct tracee *tracee;
	uint64_t stop_ns;
	struct stack_copies *stacks;
};

static struct error *try_again(void)
{
	return error_with_code(EAGAIN, error_new("its threads never left the loader; try again"));
}

#define PUT(visit, field, value) \
	tracee_write((visit)->tracee, CONTROL_FIELD(&(visit)->guest, field), \
		     &(__typeof__(((struct control *)0)->field)){ value }, \
		     sizeof(((struct control *)0)->field))
#define PUT_ALL(visit, field, count_field, vec) \
	((vec)->count <= COUNT_OF(((struct control *)0)->field) && \
	 tracee_write((visit)->tracee, CONTROL_FIELD(&(visit)->guest, field), (vec)->items, \
		      (vec)->count * VEC_ITEM_SIZE(vec)) && \
	 PUT(visit, count_field, (uint32_t)(vec)->count))

/* If it is allowed, the calling thread does not queue for a processor while it holds a process. */
static void set_urgency(bool is_urgent)
{
	sched_setscheduler(0, is_urgent ? SCHED_FIFO : SCHED_OTHER,
			   &(struct sched_param){ .sched_priority = is_urgent });
}

/* The process may have run another program since it was looked at. */
static struct error *stop(struct visit *visit)
{
	struct resident_guest now;
	AUTO_VEC sleeper_vec sleepers = { 0 };

	sleepers_list(visit->pid, &sleepers);
	set_urgency(true);
	visit->stop_ns = monotonic_ns();
	struct error *error =
		tracee_stop(visit->pid, arch_of_host()->remote, &sleepers, &visit->tracee);

	if (error && error->code == EPERM) {
		error_free(error);
		/* Another tracer may have let go since. */
		return visit->tries < FEWEST_TRIES ? try_again() :
						     admission_explain_refusal(visit->pid);
	}
	TRY(error);
	visit->tid = visit->tracee->threads.items[0].tid;
	mappings_free(&visit->mappings);
	visit->mappings = mappings_read(visit->tid);
	TRY(resident_guest_find(visit->tid, &visit->mappings, visit->files, &now));
	bool is_clear = !now.bias ||
			second_calls_begin(visit->tracee, (uintptr_t)now.points.finish_transfer);

	return is_clear && now.bias == visit->guest.bias ? NULL : try_again();
}

static void release(struct visit *visit)
{
	if (visit->tracee) {
		tracee_release(TAKE(visit->tracee));
		visit->result->longest_pause_ns =
			MAX(visit->result->longest_pause_ns, monotonic_ns() - visit->stop_ns);
	}
	if (visit->stop_ns)
		set_urgency(false);
}

static struct error *explain(int64_t answer)
{
	switch (-answer) {
	case 0:
		return NULL;
	case EAGAIN:
		return try_again();
	case EBUSY:
		return error_with_code(EBUSY,
				       error_new("another tracer is recording it; end that first"));
	case ENOTSUP:
		return error_new("it was started under tracer, whose hooks cannot be taken out; "
				 "restart it");
	case ENOEXEC:
		return error_new("its loader is not one that tracer knows; "
				 "start it under tracer instead");
	case EACCES:
		return error_new(
			"it cannot reach the recorder's memory, by /proc or by a socket; "
			"allow it Unix sockets, or run tracer as its user and in its namespaces");
	default:
		errno = (int)-answer;
		return error_errno("it cannot change its own code");
	}
}

static struct error *too_many_threads(const struct tracee *tracee)
{
	return error_new("its %zu threads are too many; trace a process with fewer",
			 tracee->threads.count);
}

static struct error *give_order(struct visit *visit, enum control_order order)
{
	struct tracee *tracee = visit->tracee;
	const struct resident_guest *guest = &visit->guest;
	AUTO_VEC u64_vec places = { 0 }, thread_pointers = { 0 };
	uint64_t stack = CONTROL_FIELD(guest, stack),
		 stack_size = sizeof(((struct control *)0)->stack);
	int64_t answer;

	VEC_FOR_EACH (thread, &tracee->threads) {
		/* It is carrying out the order of a recorder that has died. */
		if (thread->registers.words[tracee->ops->sp] - stack <= stack_size)
			return try_again();
		VEC_PUSH(&thread_pointers, thread->thread_pointer);
	}
	if (tracee->threads.count > CONTROL_THREAD_LIMIT)
		return too_many_threads(tracee);
	visit->stacks = stack_copies_take(tracee, &places);
	bool is_parked = tracee_park(tracee, CONTROL_FIELD(guest, frames),
				     sizeof(((struct control *)0)->frames),
				     CONTROL_FIELD(guest, gate), &places);

	if (!is_parked && errno == ENOSPC)
		return too_many_threads(tracee);
	if (!is_parked || !PUT_ALL(visit, places, place_count, &places) ||
	    !PUT_ALL(visit, thread_pointers, thread_count, &thread_pointers) ||
	    !PUT(visit, order, order) ||
	    !tracee_call(tracee, (uintptr_t)guest->points.obey, stack + stack_size, &answer))
		return error_with_code(EAGAIN,
				       error_new("its threads cannot be borrowed; try again"));
	return explain(answer);
}

/* It learns of later filters itself. */
static struct error *check_guest(const struct visit *visit)
{
	struct syscall_set forbidden;
	uintptr_t headers;

	if (!PROC_READ(visit->tid, (uintptr_t)visit->guest.points.forbidden_syscalls, &forbidden) ||
	    !PROC_READ(visit->tid, (uintptr_t)visit->guest.points.program_headers, &headers))
		return try_again();
	if (headers && headers != proc_auxiliary_value(visit->tid, AT_PHDR))
		return error_new(
			"it runs under an emulator, or through its loader; run it directly");
	if (syscall_set_has(&forbidden, SYS_ppoll) ||
	    syscall_set_has(&forbidden, SYS_rt_sigprocmask) ||
	    syscall_set_has(&forbidden, SYS_rt_sigreturn))
		return error_new("its seccomp filter would kill it for the system call ppoll, "
				 "rt_sigprocmask or rt_sigreturn; allow those");
	return NULL;
}

static struct error *load_guest(const struct visit *visit)
{
	const struct elf_file *file = visit->files->full;
	struct control_points points;
	struct spare_tls tls;
	uint64_t bias;

	TRY(loaded_spare_tls(visit->tid, &visit->mappings, &tls));
	TRY(guest_image_load(visit->tracee, file, tls.offset, &bias));
	if (PROC_READ(visit->tid, bias + guest_image_symbol(file, CONTROL_SYMBOL), &points))
		second_calls_begin(visit->tracee, (uintptr_t)points.finish_transfer);
	return NULL;
}

static struct error *prepare(struct visit *visit)
{
	struct syscall_set forbidden;
	uint32_t state;

	TRY(stop(visit));
	TRY(admission_check_stopped(visit->tracee));
	TRY(admission_read_filters(visit->tracee, &forbidden));
	if (!visit->guest.bias)
		return load_guest(visit);
	if (PROC_READ(visit->tid, CONTROL_FIELD(&visit->guest, state), &state) &&
	    state == GUEST_IS_DETACHED)
		return NULL;
	return check_guest(visit) ?: give_order(visit, CONTROL_DETACH);
}

/* Lets the process go first, since this takes longer than all the rest. */
static void walk_stacks(struct visit *visit)
{
	const struct resident_guest *guest = &visit->guest;
	AUTO_VEC module_table modules = { 0 };
	struct ring_owner identity;
	uint64_t now = trace_clock_ticks(&visit->intervention->terms.clock);
	uint32_t count;

	release(visit);
	if (!PROC_READ(visit->tid, CONTROL_FIELD(guest, identity), &identity) ||
	    !PROC_READ(visit->tid, CONTROL_FIELD(guest, report_count), &count))
		return;
	identity.start_time = now;
	VEC_RESIZE(&modules, MIN(count, MODULE_LIMIT));
	proc_read_memory(visit->tid, CONTROL_FIELD(guest, reports), modules.items,
			 modules.count * sizeof(*modules.items));
	stack_copies_walk(visit->stacks, &visit->mappings, &modules, &identity,
			  &visit->result->stopped);
}

static bool put_text(const struct visit *visit, uint64_t address, const char *text)
{
	return tracee_write(visit->tracee, address, text, strlen(text) + 1);
}

static bool put_surroundings(const struct visit *visit, const struct syscall_set *forbidden,
			     const struct spare_tls *tls)
{
	const struct intervention_terms *terms = &visit->intervention->terms;
	AUTO_FREE char *assignment = copy_string(terms->assignment);

	for (size_t i = 0; i < COUNT_OF(forbidden->words); i++) {
		AUTO_FREE char *earlier = assignment;

		assignment = format_string("%s:%" PRIu32, earlier, forbidden->words[i]);
	}
	return PUT(visit, loader, terms->loader) && PUT(visit, wraps_locks, terms->wraps_locks) &&
	       PUT(visit, program_headers, proc_auxiliary_value(visit->tid, AT_PHDR)) &&
	       PUT(visit, program_header_count, proc_auxiliary_value(visit->tid, AT_PHNUM)) &&
	       PUT(visit, vdso, proc_auxiliary_value(visit->tid, AT_SYSINFO_EHDR)) &&
	       PUT(visit, page_size, (uint64_t)getpagesize()) &&
	       PUT(visit, tls_offset, tls->offset) && PUT(visit, tls_size, tls->size) &&
	       put_text(visit, CONTROL_FIELD(&visit->guest, name_as_run), terms->name_as_run) &&
	       put_text(visit, CONTROL_FIELD(&visit->guest, assignment), assignment);
}

static struct error *attach(struct visit *visit)
{
	AUTO_VEC VEC(struct planned_module) modules = { 0 };
	struct syscall_set forbidden;
	struct spare_tls tls = { 0 };

	TRY(stop(visit));
	VEC_FOR_EACH (module, &visit->intervention->modules) {
		const struct mapping *mapping = mapping_at(&visit->mappings, module->dynamic);

		if (mapping && mapping->inode == module->inode)
			VEC_PUSH(&modules, module->planned);
		else if (!modules.count)
			break;
	}
	if (!modules.count || !visit->guest.bias)
		return error_with_code(ESTALE,
				       error_new("it keeps running other programs; try again"));
	TRY(admission_read_filters(visit->tracee, &forbidden));
	if (visit->guest.came_late)
		TRY(loaded_spare_tls(visit->tid, &visit->mappings, &tls));
	if (!put_surroundings(visit, &forbidden, &tls) ||
	    !PUT_ALL(visit, modules, module_count, &modules))
		return try_again();
	TRY(give_order(visit, CONTROL_ATTACH));
	walk_stacks(visit);
	return NULL;
}

static bool has_session(const struct mappings *mappings, uint32_t name)
{
	AUTO_FREE char *path =
		format_string("/memfd:" SESSION_NAME_PREFIX "%" PRIu32 " (deleted)", name);

	VEC_FOR_EACH (mapping, &mappings->list) {
		if (!strcmp(mapping->path, path))
			return true;
	}
	return false;
}

/* Sets `is_changed` unless the process is no guest, or is as it should be. */
static struct error *change_state(struct visit *visit, bool *is_changed)
{
	enum intervention_kind kind = visit->intervention->terms.kind;
	uint32_t state;

	if (!visit->guest.bias ||
	    !PROC_READ(visit->tid, CONTROL_FIELD(&visit->guest, state), &state) ||
	    state == GUEST_IS_DETACHED ||
	    (kind != INTERVENTION_DETACH &&
	     state == (kind == INTERVENTION_SWITCH_ON ? GUEST_IS_ON : GUEST_IS_OFF)))
		return NULL;
	TRY(stop(visit));
	TRY(check_guest(visit));
	*is_changed = true;
	TRY(give_order(visit, kind == INTERVENTION_SWITCH_ON  ? CONTROL_SWITCH_ON :
			      kind == INTERVENTION_SWITCH_OFF ? CONTROL_SWITCH_OFF :
								CONTROL_DETACH));
	if (kind == INTERVENTION_SWITCH_ON)
		walk_stacks(visit);
	return NULL;
}

static struct error *carry_out(struct visit *visit, bool *is_changed)
{
	const struct intervention_terms *terms = &visit->intervention->terms;

	visit->tid = proc_live_thread(visit->pid);
	visit->mappings = mappings_read(visit->tid);
	if (terms->kind > INTERVENTION_ATTACH &&
	    !has_session(&visit->mappings, terms->session_name))
		return NULL;
	TRY(admission_check(visit->pid));
	TRY(resident_guest_find(visit->tid, &visit->mappings, visit->files, &visit->guest));
	return terms->kind == INTERVENTION_PREPARE ? prepare(visit) :
	       terms->kind == INTERVENTION_ATTACH  ? attach(visit) :
						     change_state(visit, is_changed);
}

static struct error *visit_process(struct visit start, pid_t pid, bool *is_changed)
{
	uint64_t end_ns = monotonic_ns() + PATIENCE_NS;

	start.pid = pid;
	for (unsigned nap_us = FIRST_NAP_US;; nap_us = MIN(2 * nap_us, LONGEST_NAP_US)) {
		struct visit visit = start;
		struct error *error = carry_out(&visit, is_changed);

		release(&visit);
		mappings_free(&visit.mappings);
		if (visit.stacks)
			stack_copies_free(visit.stacks);
		if (!error || error->code != EAGAIN ||
		    (monotonic_ns() > end_ns && start.tries >= PATIENT_TRIES))
			return error;
		error_free(error);
		usleep(nap_us);
		start.tries++;
	}
}

/* One that is not reached yet may fork, so the search goes on until a round finds nothing to do. */
static struct error *visit_guests(struct visit start)
{
	const struct intervention *intervention = start.intervention;
	AUTO_MAP struct map settled = { 0 };
	struct error *first_error = NULL;

	for (bool is_changed = true; is_changed;) {
		AUTO_VEC u32_vec pids = { 0 };

		is_changed = false;
		VEC_APPEND(&pids, intervention->pids.items, intervention->pids.count);
		proc_list("/proc", &pids);
		for (size_t i = 0; i < pids.count; i++) {
			pid_t pid = (pid_t)pids.items[i];

			if ((*map_at(&settled, pids.items[i]))++ ||
			    (i >= intervention->pids.count &&
			     proc_start_time(pid) < intervention->terms.since))
				continue;
			struct error *error = visit_process(start, pid, &is_changed);

			if (error && !first_error && error->code != ESRCH && proc_start_time(pid) &&
			    proc_state(proc_live_thread(pid)) != 'Z')
				first_error = error_wrap(error, "process %d", pid);
			else
				error_free(error);
		}
	}
	return first_error;
}

struct error *intervene(const struct intervention *intervention, struct intervention_result *result)
{
	AUTO_GUEST_FILES struct guest_files files = { 0 };
	const struct visit start = { intervention, &files, .result = result };

	TRY(guest_files_open(intervention->terms.library, &files));
	if (intervention->terms.kind > INTERVENTION_ATTACH)
		return visit_guests(start);
	return visit_process(start, (pid_t)intervention->pids.items[0], &(bool){ false });
}

void intervention_result_free(struct intervention_result *result)
{
	stopped_threads_free(&result->stopped);
}
