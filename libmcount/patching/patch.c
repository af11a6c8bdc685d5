#include "libmcount/patching/patch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libmcount/control.h"
#include "libmcount/dormancy.h"
#include "libmcount/hooks.h"
#include "libmcount/lookup.h"
#include "libmcount/patching/blocks.h"
#include "libmcount/patching/code.h"
#include "libmcount/patching/first.h"
#include "libmcount/patching/protection.h"
#include "libmcount/process.h"
#include "libmcount/processes/raw_calls.h"
#include "libmcount/recorder.h"
#include "libmcount/surroundings.h"
#include "libmcount/values/capture.h"
#include "utils/protocol/plan.h"

#define RESERVATION_FLAGS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define AREA_SEARCH_STEP 0x100000
#define SPARE_AREA_SIZE 0x400000

static void (*const entry_points[PLAN_ENTRY_POINT_LIMIT])(void) = {
	[PLAN_ENTER] = thunk_enter,
	[PLAN_EXIT] = thunk_exit,
	[PLAN_WATCHED_EXIT] = thunk_watched_exit,
	[PLAN_CAPTURE] = thunk_capture,
	[PLAN_CAPTURE_EXIT] = thunk_capture_exit,
	[PLAN_CAPTURE_WATCHED_EXIT] = thunk_capture_watched_exit,
	[PLAN_DEPART] = thunk_depart,
	[PLAN_TRIGGER] = thunk_capture,
	[PLAN_PROBE] = thunk_probe,
	[PLAN_SYSTEM_CALL] = thunk_system_call,
	[PLAN_FIRST] = thunk_first,
	[PLAN_FOLLOW] = (void (*)(void))blocks_follow,
	[PLAN_ENTER_QUICKLY] = thunk_enter_quickly,
	[PLAN_ENTER_FRAMED] = thunk_enter_framed,
	[PLAN_EXIT_QUICKLY] = thunk_exit_quickly,
};

static void (*const throttled_entry_points[PLAN_ENTRY_POINT_LIMIT])(void) = {
	[PLAN_ENTER] = throttled_enter,
	[PLAN_EXIT] = throttled_exit,
	[PLAN_WATCHED_EXIT] = throttled_watched_exit,
	[PLAN_CAPTURE_EXIT] = throttled_capture_exit,
	[PLAN_CAPTURE_WATCHED_EXIT] = throttled_capture_watched_exit,
	[PLAN_DEPART] = throttled_depart,
	[PLAN_ENTER_QUICKLY] = throttled_enter_quickly,
	[PLAN_ENTER_FRAMED] = throttled_enter_framed,
	[PLAN_EXIT_QUICKLY] = throttled_exit_quickly,
};

/* The functions below that give a long give 0 or a negated errno. */

static bool may_hold_area(const struct module *module, const struct request *plan,
			  uintptr_t address)
{
	int64_t place = (int64_t)((uint64_t)address - module->bias);

	return place >= (int64_t)plan->area_min &&
	       place + (int64_t)plan->area_size <= (int64_t)plan->area_max;
}

/* `hint` is only that, so nothing that is mapped can be harmed. */
static bool reserve_near(struct module *module, const struct request *plan, uintptr_t hint)
{
	long address =
		map_memory(hint, (size_t)plan->area_size, PROT_NONE, RESERVATION_FLAGS, -1, 0);

	if (syscall_failed(address))
		return false;
	if (!may_hold_area(module, plan, (uintptr_t)address)) {
		SYSCALL(munmap, address, plan->area_size);
		return false;
	}
	module->area = (uintptr_t)address;
	module->area_size = (size_t)plan->area_size;
	return true;
}

/* A common symbol comes last in .bss, and so nearest to what was mapped before libmcount. */
HIDDEN __attribute__((common)) char spare_area[SPARE_AREA_SIZE + PLAN_ALIGN];

/* For a program that has no room on either side: qemu packs its stack and libraries right below. */
static bool take_spare_area(struct module *module, const struct request *plan)
{
	uintptr_t start = ALIGN_UP((uintptr_t)spare_area, PLAN_ALIGN);

	if (plan->executable != NO_MODULE || plan->area_size > SPARE_AREA_SIZE ||
	    !may_hold_area(module, plan, start))
		return false;
	module->area = start;
	module->area_size = (size_t)plan->area_size;
	return true;
}

static bool search_for_area(struct module *module, const struct request *plan, uintptr_t step)
{
	uintptr_t below = ALIGN_DOWN(module->start - (uintptr_t)plan->area_size, PLAN_ALIGN);
	uintptr_t above = ALIGN_DOWN(module->bias + (uintptr_t)(plan->area_max - plan->area_size),
				     PLAN_ALIGN);

	for (; below < module->start && may_hold_area(module, plan, below); below -= step) {
		if (reserve_near(module, plan, below))
			return true;
	}
	/* From the far end, to leave the heap room to grow. */
	for (; above > module->start && may_hold_area(module, plan, above); above -= step) {
		if (reserve_near(module, plan, above))
			return true;
	}
	return false;
}

/* On ARM, the stacks of a few threads may leave only small gaps within reach. */
static bool reserve_area(struct module *module, const struct request *plan)
{
	return reserve_near(module, plan, module->bias + (uintptr_t)plan->area) ||
	       search_for_area(module, plan, AREA_SEARCH_STEP) || take_spare_area(module, plan) ||
	       search_for_area(module, plan, PLAN_ALIGN);
}

void patch_link_hooks(const struct module *module)
{
	struct plan_data *data = (struct plan_data *)module->area;
	bool is_idle = control.state == GUEST_IS_OFF && !lookup_has_glibc();

	for (size_t i = 0; i < COUNT_OF(entry_points); i++) {
		void (*hook)(void) =
			session->throttles ? throttled_entry_points[i] : dormancy_hook(i);

		/* A first call removes its own patch. */
		if (is_idle && i != PLAN_FIRST && i != PLAN_FOLLOW)
			hook = thunk_dormant ?: hook;
		data->entry_points[i] = (uintptr_t)(hook ?: entry_points[i]);
	}
}

static long map_area(const struct module *module, const struct plan_header *plan, int descriptor)
{
	long result = map_over(module->area, plan->data_size, PROT_READ | PROT_WRITE, -1, 0);

	if (!result)
		patch_link_hooks(module);
	return result ?:
			map_over(module->area + (uintptr_t)plan->data_size, plan->code_size,
				 PROT_READ | PROT_EXEC, descriptor, plan->code_offset);
}

/* Before the patches, which lead to the wrappers. */
static void link_static_functions(const struct module *module, const struct plan_header *plan)
{
	struct plan_data *data = (struct plan_data *)module->area;

	for (size_t i = 0; i < STATIC_FUNCTION_LIMIT; i++) {
		uintptr_t address = (uintptr_t)plan->static_functions[i];
		const char *wrapper =
			address ? static_function_place(i, module->bias + address) : NULL;

		if (wrapper)
			data->wrappers[i] = (uintptr_t)lookup_own(wrapper);
	}
}

static long relocate_unwind_table(uintptr_t code, const struct plan_header *plan)
{
	const uint32_t *relocations = (const void *)(code + (uintptr_t)plan->relocation_offset);
	uintptr_t table = code + (uintptr_t)plan->unwind_offset;
	size_t size = (uintptr_t)(relocations + plan->relocation_count) - table;
	long result = SYSCALL(mprotect, table, size, PROT_READ | PROT_WRITE);

	for (size_t i = 0; !result && i < plan->relocation_count; i++) {
		struct __attribute__((packed)) {
			uint64_t value;
		} *word = (void *)(code + relocations[i]);

		word->value += code;
	}
	return result ?: SYSCALL(mprotect, table, size, PROT_READ);
}

static long set_up_area(struct module *module, const struct plan_header *plan, int descriptor)
{
	uintptr_t code = module->area + (uintptr_t)plan->data_size;
	long result = map_area(module, plan, descriptor);

	if (!result && plan->relocation_count)
		result = relocate_unwind_table(code, plan);
	if (result)
		return result;
	module->thunks = code;
	module->origins = (const void *)(code + (uintptr_t)plan->origin_offset);
	module->origin_count = (size_t)plan->origin_count;
	if (plan->unwind_offset)
		module->unwind_table = (const char *)module->thunks + plan->unwind_offset;
	link_static_functions(module, plan);
	return plan->counts_blocks ? blocks_map_counters(module, descriptor, plan->code_offset) : 0;
}

static long apply_file(struct module *module, int descriptor)
{
	long size = SYSCALL(lseek, descriptor, 0, SEEK_END);
	long address = map_memory(0, (size_t)size, PROT_READ, MAP_PRIVATE, descriptor, 0);
	const struct plan_header *plan = (const struct plan_header *)address;

	if (syscall_failed(address))
		return address;
	bool fits =
		plan->magic == PLAN_MAGIC && plan->data_size + plan->code_size <= module->area_size;
	long result = !fits ? -ENOEXEC : module->thunks ? 0 : set_up_area(module, plan, descriptor);

	if (!result && (control.state == GUEST_IS_ON || !lookup_has_glibc()))
		result = code_patch(module, plan, descriptor);
	SYSCALL(munmap, address, size);
	return result;
}

static long open_file(const char *path)
{
	return SYSCALL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

static long apply_named_file(struct module *module, const char *path)
{
	long descriptor = access_file(path, O_RDONLY);

	if (syscall_failed(descriptor))
		return descriptor;
	long result = apply_file(module, (int)descriptor);

	SYSCALL(close, descriptor);
	return result;
}

static long link_and_apply(struct module *module, struct request *request, bool as_images)
{
	request->area = (uint64_t)module->area - module->bias;
	request->number = as_images;
	/* If not, the recorder knows why. */
	return request_send(request, REQUEST_LINK) ? apply_named_file(module, request->path) : 0;
}

static long apply_in_any_way(struct module *module, struct request *request)
{
	long result = link_and_apply(module, request, false);

	/* Writable code may be forbidden, as by PR_SET_MDWE or SELinux. */
	return result == -EACCES || result == -EPERM ? link_and_apply(module, request, true) :
						       result;
}

static void end_request(struct request *request, const char *path, long result)
{
	if (result) {
		put_text(request->path, path);
		request->number = (uint32_t)-result;
		request_send(request, REQUEST_REPORT_FAILURE);
	}
	request_end(request);
}

bool patch_is_file_of(const ElfW(Phdr) *headers, size_t count, int descriptor)
{
	ElfW(Ehdr) file_header = { 0 };

	SYSCALL(read, descriptor, &file_header, sizeof(file_header));
	SYSCALL(lseek, descriptor, file_header.e_phoff, SEEK_SET);
	for (size_t i = 0; i < count; i++) {
		ElfW(Phdr) header = { 0 };

		SYSCALL(read, descriptor, &header, sizeof(header));
		if (memcmp(&header, &headers[i], sizeof(header)) != 0)
			return false;
	}
	return true;
}

/* A name that is likely to hold for the recorder too, and the means to check it. */
static void name_file(int descriptor, const char *given, struct request *request)
{
	char link[sizeof("/proc/self/fd/4294967295")];
	struct stat64 status;

	put_decimal(put_text(link, "/proc/self/fd/"), (uint32_t)descriptor);
	long length = SYSCALL(readlinkat, AT_FDCWD, link, request->path, SESSION_PATH_SIZE - 1);

	if (syscall_failed(length))
		put_text(request->path, given);
	else
		request->path[length] = '\0';
	request->inode = file_status(descriptor, &status) ? status.st_ino : 0;
	request->descriptor = (uint32_t)descriptor;
}

static long plan_and_apply(struct module *module, struct request *request, const char *path,
			   int descriptor)
{
	if (!patch_is_file_of(module->headers, module->header_count, descriptor))
		return -ESTALE;
	name_file(descriptor, path, request);
	request->load_bias = module->bias;
	if (!request_send(request, REQUEST_PLAN))
		return 0;
	if (request->number)
		process_is_left_out = true;
	else
		module->handle = request->module;
	if (!request->area_size)
		return 0;
	return reserve_area(module, request) ? apply_in_any_way(module, request) : -ENOMEM;
}

void patch_module(struct module *module, const char *path, uint32_t executable)
{
	struct request *request = strlen(path) < SESSION_PATH_SIZE ? request_begin() : NULL;

	if (!request)
		return;
	long result = open_file(path);

	request->executable = executable;
	put_text(request->name_as_run, name_as_run);
	if (!syscall_failed(result)) {
		int descriptor = (int)result;

		result = plan_and_apply(module, request, path, descriptor);
		SYSCALL(close, descriptor);
	}
	end_request(request, path, result);
}

void patch_again(struct module *module)
{
	struct request *request = request_begin();

	if (!request)
		return;
	request->module = module->handle;
	end_request(request, name_as_run, apply_in_any_way(module, request));
}

/* The place may have been taken since the recorder looked. */
static bool reserve_as_planned(const struct planned_module *planned)
{
	long address = map_memory((uintptr_t)planned->area, (size_t)planned->area_size, PROT_NONE,
				  RESERVATION_FLAGS, -1, 0);

	if (!syscall_failed(address) && (uintptr_t)address != planned->area)
		SYSCALL(munmap, address, planned->area_size);
	return (uintptr_t)address == planned->area;
}

bool patch_as_planned(struct module *module, const struct planned_module *planned, bool has_area)
{
	char path[sizeof("/proc/4294967295/fd/4294967295")];

	if (planned->area && !has_area && !reserve_as_planned(planned))
		return false;
	module->handle = planned->handle;
	module->area = (uintptr_t)planned->area;
	module->area_size = (size_t)planned->area_size;
	put_decimal(put_text(put_decimal(put_text(path, "/proc/"), (uint32_t)session->recorder_pid),
			     "/fd/"),
		    planned->plan);
	if (module->area && apply_named_file(module, path))
		patch_again(module);
	return true;
}
