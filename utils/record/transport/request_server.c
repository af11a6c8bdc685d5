#include "utils/record/transport/request_server.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/text.h"
#include "utils/base/threads.h"
#include "utils/plan/blocks.h"
#include "utils/plan/scope.h"
#include "utils/plan/selection.h"
#include "utils/plan/special.h"
#include "utils/record/target/exec_watch.h"
#include "utils/record/transport/obstacles.h"

struct request_server {
	struct session *session;
	struct fd_socket *fd_socket;
	struct planner *planner;
	struct scheduler *_Atomic scheduler;
	void (*_Atomic first_action)(void *, bool); /* NULL once it has run for the last time */
	void *first_argument;
	pthread_t thread;
	_Atomic bool is_stopping;
	struct map handles; /* plan -> handle + 1 */
	mapped_module_vec mapped_modules;
	int32_t crashed_tid;
	struct map capture_ids; /* handle and continuation -> id */
	struct map exit_ids;
	uint32_t stack_note_count;
	native_frame_vec native_stack;
	struct exec_watches exec_watches;

	pthread_mutex_t lock; /* for the rest */
	VEC(struct known_module) modules;
	VEC(struct capture *) captures; /* by id - 1 */
	struct map stack_notes; /* number -> byte_vec */
	struct string_map failures;
	size_t failures_taken;
};

bool request_server_module(struct request_server *server, uint32_t handle, struct known_module *out)
{
	pthread_mutex_lock(&server->lock);
	bool is_known = handle < server->modules.count;

	if (is_known)
		*out = server->modules.items[handle];
	pthread_mutex_unlock(&server->lock);
	return is_known;
}

static void share_triggers(struct dormancy *dormancy, const struct module_plan *plan)
{
	AUTO_VEC u64_vec addresses = { 0 };

	module_plan_paired_triggers(plan, &addresses);
	VEC_FOR_EACH (address, &addresses) {
		uint32_t count = dormancy->function_count;

		if (count < DORMANCY_FUNCTION_LIMIT)
			dormancy->functions[count] = (uint32_t)*address;
		dormancy->function_count = MIN(count, DORMANCY_FUNCTION_LIMIT) + 1;
	}
}

static uint32_t handle_of(struct request_server *server, struct module_plan *plan,
			  uint64_t load_bias)
{
	uint64_t *handle = map_at(&server->handles, (uintptr_t)plan);

	if (!*handle) {
		share_triggers(&server->session->dormancy, plan);
		pthread_mutex_lock(&server->lock);
		VEC_PUSH(&server->modules, { plan, load_bias });
		*handle = server->modules.count;
		pthread_mutex_unlock(&server->lock);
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

static struct error *plan_module(struct request_server *server, struct request *request,
				 const char *path)
{
	struct known_module executable = { 0 };
	struct module_plan *plan;

	TRY(error_wrap(
		request_server_module(server, request->executable, &executable) ?
			planner_plan(server->planner, path, executable.plan, &plan) :
			planner_plan_program(server->planner, path, request->name_as_run, &plan),
		"%s is not traced", request->path));
	const struct module_layout *layout = module_plan_layout(plan);

	request->module = handle_of(server, plan, request->load_bias);
	request->number = module_plan_is_ignored(plan);
	request->area = layout->area_preferred;
	request->area_size = layout->area_size;
	request->area_min = layout->area_min;
	request->area_max = layout->area_max;
	return NULL;
}

static struct error *answer_plan(struct request_server *server, struct request *request,
				 int32_t tid)
{
	int handed_in =
		request->is_second_try ? fd_socket_take(server->fd_socket, request->inode) : -1;
	AUTO_FREE char *path = handed_in < 0 ? path_of_module(request, tid) :
					       format_string("/proc/self/fd/%d", handed_in);
	struct error *error =
		path ? plan_module(server, request, path) :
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

static struct error *answer_link(struct request_server *server, struct request *request)
{
	struct known_module module;
	const char *path;

	if (!request_server_module(server, request->module, &module))
		return error_new("the program has overwritten the recorder's memory");
	TRY(error_wrap(module_plan_link(module.plan, request->area, request->number, &path),
		       "%s is not patched", module_plan_module(module.plan)->path));
	fd_socket_offer(server->fd_socket, (int)strtol(text_base_name(path), NULL, 10), false);
	if (module_plan_counters(module.plan) >= 0)
		fd_socket_offer(server->fd_socket, module_plan_counters(module.plan), true);
	*stpncpy(request->path, path, sizeof(request->path) - 1) = '\0';
	return NULL;
}

const struct capture *request_server_capture(struct request_server *server, uint32_t id)
{
	pthread_mutex_lock(&server->lock);
	const struct capture *capture =
		id - 1 < server->captures.count ? server->captures.items[id - 1] : NULL;

	pthread_mutex_unlock(&server->lock);
	return capture;
}

static void answer_capture(struct request_server *server, struct request *request)
{
	uint64_t *id =
		map_at(&server->capture_ids, map_pair(request->module, (uint32_t)request->area));
	struct known_module module;

	if (!*id && request_server_module(server, request->module, &module)) {
		struct capture *made = module_plan_capture(module.plan, request->area);

		pthread_mutex_lock(&server->lock);
		VEC_PUSH(&server->captures, made);
		*id = server->captures.count;
		if (made)
			capture_number(made, (uint32_t)*id, &server->exit_ids);
		pthread_mutex_unlock(&server->lock);
	}
	const struct capture *capture = request_server_capture(server, (uint32_t)*id);

	_Static_assert(CAPTURE_SPEC_ROOM <= sizeof(request->path), "a spec takes a path's room");
	capture_write_spec(capture, request->path);
	request->area = capture ? capture->site : 0;
}

byte_vec request_server_take_stack_note(struct request_server *server, uint32_t number)
{
	byte_vec note = { 0 };

	pthread_mutex_lock(&server->lock);
	const uint64_t *kept = map_find(&server->stack_notes, number);
	AUTO_FREE byte_vec *taken = kept ? (byte_vec *)(uintptr_t)*kept : NULL;

	map_remove(&server->stack_notes, number);
	pthread_mutex_unlock(&server->lock);
	return taken ? *taken : note;
}

static void take_native_stack(struct request_server *server, const struct request *request,
			      int32_t tid, size_t frame_limit, native_frame_vec *frames)
{
	const struct native_stack_query query = { server->session, tid, &request->stack,
						  request->tables, frame_limit };

	native_stack_take(&query, &server->mapped_modules, frames);
}

static struct error *answer_call_stack(struct request_server *server, struct request *request,
				       int32_t tid)
{
	native_frame_vec frames = { 0 };

	take_native_stack(server, request, tid, CALL_FRAME_LIMIT, &frames);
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
	request->number = ++server->stack_note_count;
	pthread_mutex_lock(&server->lock);
	*map_at(&server->stack_notes, request->number) = (uintptr_t)note;
	pthread_mutex_unlock(&server->lock);
	return NULL;
}

static void note_failure(void *context, struct error *error)
{
	struct request_server *server = context;

	pthread_mutex_lock(&server->lock);
	string_map_at(&server->failures, error->message);
	pthread_mutex_unlock(&server->lock);
	error_free(error);
}

struct error *request_server_watch_exec(struct request_server *server, pid_t tid, bool is_spawn,
					const char *path)
{
	/* A program that --exe leaves out is no loss, but it may start others. */
	return exec_watch_start(&server->exec_watches, tid, is_spawn,
				planner_wants_program(server->planner, path, path) ? path : NULL);
}

static void run_first_action(struct request_server *server, const char *program)
{
	if (program_is_system_shell(program))
		server->first_action(server->first_argument, false);
	else if (!program_is_launcher(text_base_name(program)))
		atomic_exchange(&server->first_action, NULL)(server->first_argument, true);
}

static struct error *answer(struct request_server *server, struct request *request, int32_t tid)
{
	switch (request->kind) {
	case REQUEST_PLAN:
		if (server->first_action && request->executable == NO_MODULE)
			run_first_action(server, request->path);
		return answer_plan(server, request, tid);
	case REQUEST_LINK:
		return answer_link(server, request);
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
		return obstacle_describe(request->number, request->path);
	case REQUEST_CAPTURE:
		answer_capture(server, request);
		return NULL;
	case REQUEST_CALL_STACK:
		return answer_call_stack(server, request, tid);
	case REQUEST_WATCH_EXEC:
		return request_server_watch_exec(server, tid, request->number, request->path);
	case REQUEST_CRASH_STACK:
		if (!server->crashed_tid && tid > 0) {
			server->crashed_tid = tid;
			take_native_stack(server, request, tid, CRASH_FRAME_LIMIT,
					  &server->native_stack);
		}
		return NULL;
	default:
		return NULL;
	}
}

void request_server_note_failure(struct request_server *server, struct error *error)
{
	note_failure(server, error);
}

bool request_server_answer(struct request_server *server, struct request *request)
{
	struct error *error = answer(server, request, 0);

	if (error)
		note_failure(server, error);
	return !error;
}

static void free_mailbox(struct session *session, struct mailbox *box, int32_t owner)
{
	atomic_compare_exchange_strong(&box->owner, &owner, 0);
	if (atomic_exchange(&session->mailbox_seekers, false))
		futex_wake_all(&session->mailbox_seekers);
}

static void serve(struct request_server *server, struct mailbox *box)
{
	struct request request = box->request;
	struct scheduler *scheduler = server->scheduler;
	uint64_t since = scheduler ? scheduler_now(scheduler) : 0;

	request.path[sizeof(request.path) - 1] = '\0';
	request.name_as_run[sizeof(request.name_as_run) - 1] = '\0';
	if (lacks_file(&request, box->owner)) {
		box->state = MAILBOX_LACKS_FILE;
		futex_wake_all(&box->state);
		return;
	}
	struct error *error = answer(server, &request, box->owner);
	enum mailbox_state verdict = error ? MAILBOX_REFUSED : MAILBOX_ANSWERED;

	if (error)
		note_failure(server, error);
	if (box->state == MAILBOX_TOLD) {
		box->state = MAILBOX_IDLE;
		free_mailbox(server->session, box, box->owner);
		return;
	}
	box->request = request;
	if (scheduler)
		scheduler_excuse_wait(scheduler, box->owner, since);
	box->state = verdict;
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
	struct request_server *server = argument;
	struct session *session = server->session;

	arch_load_decoder(); /* while the program is being launched */
	for (;;) {
		uint32_t seen = session->request_bell.rings;
		/* The last round takes what the last process told. */
		bool is_last = server->is_stopping;

		for (size_t i = 0; i < MAILBOX_COUNT; i++) {
			if (has_mail(&session->mailboxes[i]))
				serve(server, &session->mailboxes[i]);
			else
				take_back_if_abandoned(session, &session->mailboxes[i]);
		}
		if (is_last)
			return NULL;
		bell_wait(&session->request_bell, seen, NS_PER_S / 4);
	}
}

struct request_server *request_server_start(struct channel *channel, struct planner *planner)
{
	struct request_server *server = NEW(struct request_server);

	server->session = channel->session;
	server->fd_socket = channel->fd_socket;
	server->planner = planner;
	server->exec_watches = (struct exec_watches){ channel->session->library_path,
						      planner_symbol_directory(planner),
						      note_failure, .context = server };
	pthread_mutex_init(&server->lock, NULL);
	if (!thread_start_unsignalled(&server->thread, run, server))
		free(TAKE(server));
	return server;
}

void request_server_report_to(struct request_server *server, struct scheduler *scheduler)
{
	server->scheduler = scheduler;
}

void request_server_before_first_plan(struct request_server *server, void (*action)(void *, bool),
				      void *argument)
{
	server->first_argument = argument;
	server->first_action = action;
}

bool request_server_awaits_first_plan(const struct request_server *server)
{
	return server->first_action;
}

void request_server_stop(struct request_server *server)
{
	if (atomic_exchange(&server->is_stopping, true))
		return;
	bell_ring(&server->session->request_bell);
	pthread_join(server->thread, NULL);
	exec_watches_stop(&server->exec_watches);
}

void request_server_free(struct request_server *server)
{
	if (!server)
		return;
	request_server_stop(server);
	native_frames_free(&server->native_stack);
	VEC_FOR_EACH (capture, &server->captures) {
		if (*capture)
			capture_free(*capture);
	}
	VEC_FREE(&server->captures);
	map_free(&server->capture_ids);
	map_free(&server->exit_ids);
	while (server->stack_notes.count)
		free(request_server_take_stack_note(server, server->stack_note_count--).items);
	map_free(&server->stack_notes);
	mapped_modules_free(&server->mapped_modules);
	VEC_FREE(&server->modules);
	map_free(&server->handles);
	string_map_free(&server->failures);
	free(server);
}

char *request_server_take_failure(struct request_server *server)
{
	char *failure = NULL;

	pthread_mutex_lock(&server->lock);
	if (server->failures_taken < server->failures.entries.count)
		failure = copy_string(server->failures.entries.items[server->failures_taken++].key);
	pthread_mutex_unlock(&server->lock);
	return failure;
}

const native_frame_vec *request_server_native_stack(const struct request_server *server,
						    int32_t *tid)
{
	*tid = server->crashed_tid;
	return &server->native_stack;
}
