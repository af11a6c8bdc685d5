#include "utils/record/broker.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/text.h"
#include "utils/plan/blocks.h"
#include "utils/record/obstacles.h"

struct broker {
	struct session *session;
	struct door *door;
	struct planner *planner;
	struct scheduler *_Atomic scheduler;
	void (*_Atomic first_action)(void *); /* NULL once it has run */
	void *first_argument;
	pthread_t thread;
	_Atomic bool is_stopping;
	struct map handles; /* plan -> handle + 1 */
	mapped_module_vec mapped_modules;
	int32_t crashed_tid;
	struct map capture_ids; /* handle and continuation -> id */
	uint32_t stack_note_count;
	native_frame_vec native_stack;

	pthread_mutex_t lock; /* for the rest */
	VEC(struct known_module) modules;
	VEC(struct capture *) captures; /* by id - 1 */
	struct map stack_notes; /* number -> byte_vec */
	struct string_map failures;
	size_t failures_taken;
};

bool broker_module(struct broker *broker, uint32_t handle, struct known_module *out)
{
	pthread_mutex_lock(&broker->lock);
	bool is_known = handle < broker->modules.count;

	if (is_known)
		*out = broker->modules.items[handle];
	pthread_mutex_unlock(&broker->lock);
	return is_known;
}

static uint32_t handle_of(struct broker *broker, struct module_plan *plan, uint64_t load_bias)
{
	uint64_t *handle = map_at(&broker->handles, (uintptr_t)plan);

	if (!*handle) {
		pthread_mutex_lock(&broker->lock);
		VEC_PUSH(&broker->modules, { plan, load_bias });
		*handle = broker->modules.count;
		pthread_mutex_unlock(&broker->lock);
	}
	return (uint32_t)*handle - 1;
}

static bool has_inode(const char *path, uint64_t inode)
{
	struct stat status;

	return !stat(path, &status) && status.st_ino == inode;
}

/* The guest may have another root directory or other mounts, or the file may have been removed. */
static char *path_of_module(const struct request *request, int32_t tid)
{
	if (has_inode(request->path, request->inode))
		return copy_string(request->path);
	char *path = format_string("/proc/%d/fd/%u", tid, request->descriptor);

	if (!has_inode(path, request->inode))
		free(TAKE(path));
	return path;
}

static struct error *plan_module(struct broker *broker, struct request *request, const char *path)
{
	struct known_module executable = { 0 };
	struct module_plan *plan;

	TRY(error_wrap(
		broker_module(broker, request->executable, &executable) ?
			planner_plan(broker->planner, path, executable.plan, &plan) :
			planner_plan_program(broker->planner, path, request->name_as_run, &plan),
		"%s is not traced", request->path));
	const struct module_layout *layout = module_plan_layout(plan);

	request->module = handle_of(broker, plan, request->load_bias);
	request->number = module_plan_is_ignored(plan);
	request->area = layout->area_preferred;
	request->area_size = layout->area_size;
	request->area_min = layout->area_min;
	request->area_max = layout->area_max;
	return NULL;
}

static struct error *answer_plan(struct broker *broker, struct request *request, int32_t tid)
{
	int handed_in = request->is_second_try ? door_take(broker->door, request->inode) : -1;
	AUTO_FREE char *path = handed_in < 0 ? path_of_module(request, tid) :
					       format_string("/proc/self/fd/%d", handed_in);
	struct error *error =
		path ? plan_module(broker, request, path) :
		       error_new(
			       "%s is not traced: the recorder cannot open the file that was loaded",
			       request->path);

	if (handed_in >= 0)
		close(handed_in);
	return error;
}

static bool lacks_file(const struct request *request, int32_t tid)
{
	if (request->kind != REQUEST_PLAN || request->is_second_try)
		return false;
	AUTO_FREE char *path = path_of_module(request, tid);

	return !path;
}

static struct error *answer_link(struct broker *broker, struct request *request)
{
	struct known_module module;
	const char *path;

	if (!broker_module(broker, request->module, &module))
		return error_new("the program has overwritten the recorder's memory");
	TRY(error_wrap(module_plan_link(module.plan, request->area, request->number, &path),
		       "%s is not patched", module_plan_module(module.plan)->path));
	door_offer(broker->door, (int)strtol(text_base_name(path), NULL, 10), false);
	if (module_plan_counters(module.plan) >= 0)
		door_offer(broker->door, module_plan_counters(module.plan), true);
	*stpncpy(request->path, path, sizeof(request->path) - 1) = '\0';
	return NULL;
}

const struct capture *broker_capture(struct broker *broker, uint32_t id)
{
	pthread_mutex_lock(&broker->lock);
	const struct capture *capture =
		id - 1 < broker->captures.count ? broker->captures.items[id - 1] : NULL;

	pthread_mutex_unlock(&broker->lock);
	return capture;
}

static void answer_capture(struct broker *broker, struct request *request)
{
	uint64_t *id =
		map_at(&broker->capture_ids, map_pair(request->module, (uint32_t)request->area));
	struct known_module module;

	if (!*id && broker_module(broker, request->module, &module)) {
		struct capture *made = module_plan_capture(module.plan, request->area);

		pthread_mutex_lock(&broker->lock);
		VEC_PUSH(&broker->captures, made);
		*id = broker->captures.count;
		if (made)
			made->request.id = (uint32_t)*id;
		pthread_mutex_unlock(&broker->lock);
	}
	const struct capture *capture = broker_capture(broker, (uint32_t)*id);
	struct capture_order order = { 0 };

	_Static_assert(sizeof(order) <= sizeof(request->path), "an order takes a path's room");
	if (capture) {
		order.request = capture->request;
		for (size_t i = 0; i < capture->targets.count; i++)
			order.targets[i] = capture->targets.items[i];
	}
	memcpy(request->path, &order, sizeof(order));
	request->area = capture ? capture->site : 0;
}

byte_vec broker_take_stack_note(struct broker *broker, uint32_t number)
{
	byte_vec note = { 0 };

	pthread_mutex_lock(&broker->lock);
	const uint64_t *kept = map_find(&broker->stack_notes, number);
	AUTO_FREE byte_vec *taken = kept ? (byte_vec *)(uintptr_t)*kept : NULL;

	map_remove(&broker->stack_notes, number);
	pthread_mutex_unlock(&broker->lock);
	return taken ? *taken : note;
}

static void take_native_stack(struct broker *broker, const struct request *request, int32_t tid,
			      size_t frame_limit, native_frame_vec *frames)
{
	const struct native_stack_query query = { broker->session, tid, &request->stack,
						  request->tables, frame_limit };

	native_stack_take(&query, &broker->mapped_modules, frames);
}

static struct error *answer_call_stack(struct broker *broker, struct request *request, int32_t tid)
{
	native_frame_vec frames = { 0 };

	take_native_stack(broker, request, tid, CALL_FRAME_LIMIT, &frames);
	if (!frames.count)
		return error_new(
			"@stack took no stacks: it needs leave to use ptrace on the program");
	byte_vec *note = NEW(byte_vec);

	payload_put_note(note, NOTE_NATIVE_STACK);
	VEC_FOR_EACH (frame, &frames)
		payload_put_value(note, &(struct value){ .type = VALUE_POINTER,
							 .size = 8,
							 .number = frame->address,
							 .text = frame->name,
							 .text_length = strlen(frame->name) });
	native_frames_free(&frames);
	request->number = ++broker->stack_note_count;
	pthread_mutex_lock(&broker->lock);
	*map_at(&broker->stack_notes, request->number) = (uintptr_t)note;
	pthread_mutex_unlock(&broker->lock);
	return NULL;
}

static struct error *answer(struct broker *broker, struct request *request, int32_t tid)
{
	switch (request->kind) {
	case REQUEST_PLAN:
		if (broker->first_action)
			atomic_exchange(&broker->first_action, NULL)(broker->first_argument);
		return answer_plan(broker, request, tid);
	case REQUEST_LINK:
		return answer_link(broker, request);
	case REQUEST_REPORT_FAILURE:
		errno = (int)request->number;
		if (errno == ESTALE && !strcmp(request->path, "/proc/self/exe"))
			return error_new(
				"%s is not traced: it was started through the loader; run it directly",
				request->name_as_run);
		if (errno == ESTALE)
			return error_new(
				"%s is not traced: the file is not the one that was loaded",
				request->path);
		return error_errno("%s is not patched", request->path);
	case REQUEST_REPORT_OBSTACLE:
		return obstacle_describe(broker->planner, request->number, request->path);
	case REQUEST_CAPTURE:
		answer_capture(broker, request);
		return NULL;
	case REQUEST_CALL_STACK:
		return answer_call_stack(broker, request, tid);
	case REQUEST_CRASH_STACK:
		if (!broker->crashed_tid && tid > 0) {
			broker->crashed_tid = tid;
			take_native_stack(broker, request, tid, CRASH_FRAME_LIMIT,
					  &broker->native_stack);
		}
		return NULL;
	default:
		return NULL;
	}
}

static void free_mailbox(struct session *session, struct mailbox *box, int32_t owner)
{
	atomic_compare_exchange_strong(&box->owner, &owner, 0);
	if (atomic_exchange(&session->mailbox_seekers, false))
		futex_wake_all(&session->mailbox_seekers);
}

static void serve(struct broker *broker, struct mailbox *box)
{
	struct request request = box->request;
	struct scheduler *scheduler = broker->scheduler;
	uint64_t since = scheduler ? scheduler_now(scheduler) : 0;

	request.path[sizeof(request.path) - 1] = '\0';
	request.name_as_run[sizeof(request.name_as_run) - 1] = '\0';
	if (lacks_file(&request, box->owner)) {
		box->state = MAILBOX_LACKS_FILE;
		futex_wake_all(&box->state);
		return;
	}
	AUTO(error_free) struct error *error = answer(broker, &request, box->owner);

	if (error) {
		pthread_mutex_lock(&broker->lock);
		string_map_at(&broker->failures, error->message);
		pthread_mutex_unlock(&broker->lock);
	}
	if (box->state == MAILBOX_TOLD) {
		box->state = MAILBOX_IDLE;
		free_mailbox(broker->session, box, box->owner);
		return;
	}
	box->request = request;
	if (scheduler)
		scheduler_excuse_wait(scheduler, box->owner, since);
	box->state = error ? MAILBOX_REFUSED : MAILBOX_ANSWERED;
	futex_wake_all(&box->state);
}

static bool has_mail(const struct mailbox *box)
{
	uint32_t state = box->state;

	return state == MAILBOX_ASKED || state == MAILBOX_TOLD;
}

static void take_back_if_abandoned(struct session *session, struct mailbox *box)
{
	int32_t owner = box->owner;

	if (owner > 0 && thread_is_gone(owner) && !has_mail(box))
		free_mailbox(session, box, owner);
}

static void *run(void *argument)
{
	struct broker *broker = argument;
	struct session *session = broker->session;

	arch_load_decoder(); /* while the program is being launched */
	for (;;) {
		uint32_t seen = session->request_bell.rings;
		/* The last round takes what the last process told. */
		bool is_last = broker->is_stopping;

		for (size_t i = 0; i < MAILBOX_COUNT; i++) {
			if (has_mail(&session->mailboxes[i]))
				serve(broker, &session->mailboxes[i]);
			else
				take_back_if_abandoned(session, &session->mailboxes[i]);
		}
		if (is_last)
			return NULL;
		bell_wait(&session->request_bell, seen, NS_PER_S / 4);
	}
}

struct broker *broker_start(struct channel *channel, struct planner *planner)
{
	struct broker *broker = NEW(struct broker);
	pthread_attr_t attributes;
	sigset_t all;

	broker->session = channel->session;
	broker->door = channel->door;
	broker->planner = planner;
	pthread_mutex_init(&broker->lock, NULL);
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	errno = pthread_create(&broker->thread, &attributes, run, broker);
	pthread_attr_destroy(&attributes);
	if (errno)
		free(TAKE(broker));
	return broker;
}

void broker_report_to(struct broker *broker, struct scheduler *scheduler)
{
	broker->scheduler = scheduler;
}

void broker_before_first_plan(struct broker *broker, void (*action)(void *), void *argument)
{
	broker->first_argument = argument;
	broker->first_action = action;
}

void broker_stop(struct broker *broker)
{
	if (atomic_exchange(&broker->is_stopping, true))
		return;
	bell_ring(&broker->session->request_bell);
	pthread_join(broker->thread, NULL);
}

void broker_free(struct broker *broker)
{
	if (!broker)
		return;
	broker_stop(broker);
	native_frames_free(&broker->native_stack);
	VEC_FOR_EACH (capture, &broker->captures) {
		if (*capture)
			capture_free(*capture);
	}
	VEC_FREE(&broker->captures);
	map_free(&broker->capture_ids);
	while (broker->stack_notes.count)
		free(broker_take_stack_note(broker, broker->stack_note_count--).items);
	map_free(&broker->stack_notes);
	mapped_modules_free(&broker->mapped_modules);
	VEC_FREE(&broker->modules);
	map_free(&broker->handles);
	string_map_free(&broker->failures);
	free(broker);
}

char *broker_take_failure(struct broker *broker)
{
	char *failure = NULL;

	pthread_mutex_lock(&broker->lock);
	if (broker->failures_taken < broker->failures.entries.count)
		failure = copy_string(broker->failures.entries.items[broker->failures_taken++].key);
	pthread_mutex_unlock(&broker->lock);
	return failure;
}

const native_frame_vec *broker_native_stack(const struct broker *broker, int32_t *tid)
{
	*tid = broker->crashed_tid;
	return &broker->native_stack;
}
