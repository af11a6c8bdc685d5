/*
 * Carries out the orders of utils/protocol/control.h. Every other thread stands still meanwhile, at
 * any instruction at all, so nothing here takes a lock or waits for one of them.
 */
#include <sys/mman.h>

#include "libmcount/attach/interposition.h"
#include "libmcount/attach/link_maps.h"
#include "libmcount/attach/port.h"
#include "libmcount/clock.h"
#include "libmcount/control.h"
#include "libmcount/generations.h"
#include "libmcount/hooks.h"
#include "libmcount/lookup.h"
#include "libmcount/patching/code.h"
#include "libmcount/patching/loader.h"
#include "libmcount/patching/patch.h"
#include "libmcount/process.h"
#include "libmcount/recorder.h"
#include "libmcount/sequences.h"
#include "libmcount/signals/crash.h"
#include "libmcount/signals/switches.h"
#include "libmcount/surroundings.h"
#include "libmcount/thread.h"
#include "libmcount/values/capture.h"
#include "libmcount/values/capture_specs.h"

static bool came_late(void)
{
	return control.tls_size;
}

/* Calls that are open now may end in exits that are only watched. */
static void watch_every_exit(void)
{
	uintptr_t offset = (uintptr_t)&this_thread - (uintptr_t)__builtin_thread_pointer();

	for (size_t i = 0; i < control.thread_count; i++) {
		if (control.thread_pointers[i])
			((struct thread *)(uintptr_t)(control.thread_pointers[i] + offset))
				->watermark = WATERMARK_ANYWHERE;
	}
}

static void relink_lasting_patches(void)
{
	FOR_EACH_LOADED (module) {
		if (module->thunks && !lookup_has_glibc())
			patch_link_hooks(module);
	}
}

static long switch_on(void)
{
	if (control.state != GUEST_IS_OFF || !recorder_is_listening())
		return 0;
	control.state = GUEST_IS_ON;
	if (!generations.process)
		process_begin();
	FOR_EACH_LOADED (module) {
		if (module->area_size && !module->is_patched && loader_has(module))
			patch_again(module);
	}
	relink_lasting_patches();
	watch_every_exit();
	return 0;
}

static long switch_off(void)
{
	long result = 0;

	FOR_EACH_LOADED (module) {
		if (module->is_patched && !module->originals && lookup_has_glibc())
			return -ENOTSUP;
	}
	FOR_EACH_LOADED (module) {
		if (!module->is_patched || !module->originals || !loader_has(module))
			continue;
		FOR_EACH_PLACE(pc)
		machine_leave_patches(module, pc);
		result = code_restore(module) ?: result;
	}
	if (control.state == GUEST_IS_ON)
		control.state = GUEST_IS_OFF;
	relink_lasting_patches();
	return result;
}

static void list_spares(void)
{
	control.spare_count = 0;
	FOR_EACH_AREA(module)
	{
		if (module->is_spare && module->handle != OWN_IMAGE)
			control.spares[control.spare_count++] =
				(struct spare_area){ module->bias, module->area,
						     module->area_size };
	}
}

static long detach(void)
{
	if (control.state == GUEST_IS_DETACHED)
		return 0;
	long result = recorder_is_listening() ? -EBUSY : switch_off();

	if (result)
		return result;
	switches_stop_watching();
	crash_unwatch();
	link_maps_stop_watching();
	if (came_late())
		interposition_end();
	FOR_EACH_LOADED (module) {
		code_drop_originals(module);
		modules_retire(module);
	}
	list_spares();
	access_clear_rings();
	control.state = GUEST_IS_DETACHED;
	return 0;
}

static const struct planned_module *plan_for(const struct module *module)
{
	for (size_t i = 0; i < control.module_count; i++) {
		if (control.modules[i].bias == module->bias)
			return &control.modules[i];
	}
	return NULL;
}

static bool take_spare(const struct planned_module *planned)
{
	FOR_EACH_AREA(spare)
	{
		if (spare->is_spare && spare->area == planned->area &&
		    spare->area_size == planned->area_size) {
			spare->is_spare = false;
			return true;
		}
	}
	return false;
}

/* One that was loaded since the recorder looked has to wait for its plan. */
static void adopt_module(struct module *module, const char *path, uint32_t executable)
{
	const struct planned_module *planned = plan_for(module);

	if (!planned || !patch_as_planned(module, planned, take_spare(planned)))
		patch_module(module, path, executable);
}

/* No thread can be in the thunks of a module that is gone. */
static void free_orphaned_spares(void)
{
	FOR_EACH_AREA(spare)
	{
		bool is_orphaned = spare->is_spare && spare->handle != OWN_IMAGE;

		FOR_EACH_LOADED (module)
			is_orphaned &= module->bias != spare->bias;
		if (is_orphaned) {
			spare->is_spare = false;
			SYSCALL(munmap, spare->area, spare->area_size);
		}
	}
}

/* Unwinders have to get through its wrappers and hooks, which the loader cannot show them. */
static void describe_own_image(void)
{
	extern HIDDEN const char own_end[] __asm__("_etext");
	const char *own_start = (const char *)&own_header;
	struct module *own = modules_free_place();

	*own = (struct module){ .handle = OWN_IMAGE,
				.area = (uintptr_t)own_start,
				.area_size = (size_t)(own_end - own_start),
				.thunks = (uintptr_t)own_start,
				.unwind_table = machine_own_unwind_table() };
	modules_add(own);
	modules_retire(own);
}

static long settle_in(void)
{
	static bool is_settled;

	if (came_late() && !is_settled) {
		page_size = (uintptr_t)control.page_size;
		vdso = (const void *)(uintptr_t)control.vdso;
		program_headers = (const void *)(uintptr_t)control.program_headers;
		program_header_count = (size_t)control.program_header_count;
		first_break = (uintptr_t)SYSCALL(brk, 0);
		sequences_start();
		generations_wipe_at_fork();
		describe_own_image();
	}
	is_settled = true;
	return link_maps_start() ? 0 : -ENOEXEC;
}

static long attach(void)
{
	if (session && control.state != GUEST_IS_DETACHED)
		return -EBUSY;
	/* Such a thread has a ring of the last session in hand. */
	if (generations.blocking_threads > 0)
		return -EAGAIN;
	long result = settle_in();

	if (result)
		return result;
	if (!recorder_attach((char *[]){ control.assignment, NULL }))
		return -EACCES;
	control.state = GUEST_IS_ON;
	put_text(name_as_run, control.name_as_run);
	memcpy(own_path, session->library_path, sizeof(own_path) - 1);
	generations.cycles = 0;
	process_identity = (struct ring_owner){ .executable = NO_MODULE };
	process_is_left_out = false;
	capture_specs_forget();
	capture_find_errno();
	clock_start();
	process_begin();
	loader_update(link_maps_visit, adopt_module);
	free_orphaned_spares();
	access_ring(0);
	if (came_late()) {
		interposition_begin();
		link_maps_watch();
	}
	switches_watch();
	crash_watch_late();
	if (clock_kind != SESSION_CLOCK_NONE && !session->hook_cost)
		session->hook_cost = hooks_measure_cost();
	watch_every_exit();
	return 0;
}

static void report_module(uint32_t code, uintptr_t number, const void *body, size_t size)
{
	(void)code, (void)number;
	memcpy(&control.reports[control.report_count++], body, size);
}

static long carry_out(void)
{
	static long (*const orders[])(void) = {
		[CONTROL_ATTACH] = attach,
		[CONTROL_SWITCH_ON] = switch_on,
		[CONTROL_SWITCH_OFF] = switch_off,
		[CONTROL_DETACH] = detach,
	};

	if (control.order != CONTROL_ATTACH && !session)
		return 0;
	bool is_unbound = !session && came_late();
	const struct r_debug *loader =
		is_unbound ? (const void *)(uintptr_t)control.loader : lookup_loader();

	/* dlclose() unmaps a library before it takes it off the list. */
	if (generations.changing_threads > 0 || (loader && loader->r_state == RT_DELETE))
		return -EAGAIN;
	if (is_unbound)
		interposition_bind_imports(loader->r_map);
	long result = orders[control.order]();

	control.identity = process_identity;
	control.report_count = 0;
	modules_report(&(uint32_t){ 0 }, report_module);
	return result;
}

static long obey(void)
{
	if (!atomic_compare_exchange_strong(&control.gate, &(uint32_t){ GATE_UNDECIDED },
					    GATE_SHUT))
		return -EAGAIN;
	long result = machine_call_keeping_vectors(carry_out);

	control.gate = GATE_OPEN;
	return result;
}

EXPORT extern const struct control_points tracer_control;
const struct control_points tracer_control = { obey, &control, forbidden_syscalls, &program_headers,
					       machine_finish_transfer };
