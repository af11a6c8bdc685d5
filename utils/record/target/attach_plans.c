#include "utils/record/target/attach_plans.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/text.h"
#include "utils/protocol/plan.h"
#include "utils/protocol/plan_blocks.h"
#include "utils/record/target/loaded_modules.h"
#include "utils/record/target/resident_guest.h"

#define SEARCH_STEP MIB
#define LOWEST_AREA MIB
#define ROOM_FOR_STACK (64 * MIB)

struct planning {
	pid_t tid;
	struct request_server *server;
	struct intervention *intervention;
	struct mappings mappings;
	VEC(struct spare_area) spares;
	uint32_t executable;
};

static bool is_free(const struct planning *planning, uint64_t start, uint64_t size)
{
	if (start < LOWEST_AREA || start > MIN(UINTPTR_MAX, INT64_MAX))
		return false;
	VEC_FOR_EACH (mapping, &planning->mappings.list) {
		if (mapping->start < start + size && start < mapping->end)
			return false;
		/* The address space ends a little above it. */
		if (start + size + ROOM_FOR_STACK > mapping->start &&
		    !strcmp(mapping->path, "[stack]"))
			return false;
	}
	VEC_FOR_EACH (module, &planning->intervention->modules) {
		if (module->planned.area < start + size &&
		    start < module->planned.area + module->planned.area_size)
			return false;
	}
	return true;
}

/* Above a program lies its heap, and above the libraries the stack, and both need room to grow. */
static uint64_t find_room_by(const struct planning *planning, const struct request *plan,
			     int64_t stride)
{
	int64_t size = (int64_t)plan->area_size, first = (int64_t)plan->area;
	int64_t lowest = (int64_t)plan->area_min, highest = (int64_t)plan->area_max - size;

	/* Downwards from the place that the plan prefers. */
	for (int64_t at = first; at >= lowest; at -= stride) {
		if (is_free(planning, plan->load_bias + (uint64_t)at, plan->area_size))
			return plan->load_bias + (uint64_t)at;
	}
	for (int64_t step = 0; step <= highest - lowest; step += stride) {
		int64_t at = plan->executable == NO_MODULE ?
				     ALIGN_DOWN(highest, PLAN_ALIGN) - step :
				     ALIGN_UP(lowest, PLAN_ALIGN) + step;

		if (at >= lowest && at <= highest &&
		    is_free(planning, plan->load_bias + (uint64_t)at, plan->area_size))
			return plan->load_bias + (uint64_t)at;
	}
	return 0;
}

/* On ARM, the stacks of a few threads may leave only small gaps within reach. */
static uint64_t find_room(const struct planning *planning, const struct request *plan)
{
	return find_room_by(planning, plan, SEARCH_STEP) ?:
							   find_room_by(planning, plan, PLAN_ALIGN);
}

static bool link_for(const struct planning *planning, struct planned_module *module, uint64_t area)
{
	struct request request = { .kind = REQUEST_LINK,
				   .module = module->handle,
				   .area = area - module->bias };

	if (!request_server_answer(planning->server, &request))
		return false;
	module->area = area;
	module->plan = (uint32_t)strtoul(text_base_name(request.path), NULL, 10);
	return true;
}

/* Then a thread that is still in the old code can go on in the new. */
static bool has_same_code(const struct planning *planning, const struct planned_module *module)
{
	const size_t step = 256 * KIB;
	AUTO_FREE char *ours = NEW_ARRAY(char, 2 * step);
	char *theirs = ours + step;
	struct plan_header plan;

	if (pread((int)module->plan, &plan, sizeof(plan), 0) != sizeof(plan))
		return false;
	/* The guest may have relocated the unwind table, which comes last and follows from the
	 * code. */
	if (plan.relocation_count)
		plan.code_size = plan.unwind_offset;
	/* That names the recorder's counters. */
	for (uint64_t at = plan.counts_blocks ? sizeof(struct plan_blocks) : 0; at < plan.code_size;
	     at += step) {
		size_t size = (size_t)MIN(step, plan.code_size - at);

		if (pread((int)module->plan, ours, size, (off_t)(plan.code_offset + at)) !=
			    (ssize_t)size ||
		    proc_read_memory(planning->tid, module->area + plan.data_size + at, theirs,
				     size) != size ||
		    memcmp(ours, theirs, size) != 0)
			return false;
	}
	return true;
}

static void place_area(const struct planning *planning, const struct request *plan,
		       struct planned_module *module)
{
	module->area_size = plan->area_size;
	VEC_FOR_EACH (spare, &planning->spares) {
		if (spare->bias == module->bias && spare->area_size == module->area_size &&
		    link_for(planning, module, spare->area) && has_same_code(planning, module))
			return;
	}
	if (!link_for(planning, module, find_room(planning, plan)))
		module->area = module->area_size = 0;
}

/* Planning takes time, in which other bytes may come to lie where a library was. */
static bool is_still_changed(const struct planning *planning, const struct loaded_module *loaded)
{
	struct mappings now = mappings_read(planning->tid);
	const struct mapping *data = mapping_at(&now, loaded->dynamic);
	bool is_changed = data && data->inode == loaded->inode &&
			  loaded_module_is_changed(planning->tid, &now, loaded);

	mappings_free(&now);
	return is_changed;
}

/* False if it has been unloaded meanwhile. */
static bool plan_module(struct planning *planning, const struct loaded_module *loaded)
{
	struct checked_module module = { { .bias = loaded->bias, .handle = NO_MODULE },
					 loaded->dynamic,
					 loaded->inode };
	struct request request = { .kind = REQUEST_PLAN,
				   .executable = planning->executable,
				   .load_bias = loaded->bias };
	struct stat status;

	strcpy(request.name_as_run, planning->intervention->terms.name_as_run);
	if (loaded->path && stat(loaded->path, &status))
		return false;
	if (!loaded->path) {
		request_server_note_failure(
			planning->server,
			error_new(
				"%s is not traced: the file that was loaded is gone; run tracer as "
				"root, which can still read it",
				loaded->name));
	} else {
		stpncpy(request.path, loaded->path, sizeof(request.path) - 1);
		request.inode = status.st_ino;
	}
	if (*request.path && request_server_answer(planning->server, &request))
		module.planned.handle = request.module;
	bool has_patches = module.planned.handle != NO_MODULE && request.area_size;
	bool is_changed =
		has_patches && loaded_module_is_changed(planning->tid, &planning->mappings, loaded);

	if (is_changed && !is_still_changed(planning, loaded))
		return false;
	if (is_changed)
		request_server_note_failure(
			planning->server,
			error_new(
				"%s is not patched: its code in memory differs from its file, as with "
				"uprobes or a program that patches itself",
				loaded->name));
	else if (has_patches)
		place_area(planning, &request, &module.planned);
	if (!planning->intervention->modules.count)
		planning->executable = module.planned.handle;
	VEC_PUSH(&planning->intervention->modules, module);
	return true;
}

static void read_spares(struct planning *planning, const struct resident_guest *guest)
{
	uint32_t count;

	if (!PROC_READ(planning->tid, CONTROL_FIELD(guest, spare_count), &count))
		return;
	VEC_RESIZE(&planning->spares, MIN(count, MODULE_LIMIT));
	proc_read_memory(planning->tid, CONTROL_FIELD(guest, spares), planning->spares.items,
			 planning->spares.count * sizeof(struct spare_area));
}

static void read_name(pid_t tid, struct intervention_terms *terms)
{
	AUTO_VEC byte_vec words = { 0 };

	*stpncpy(terms->name_as_run,
		 proc_read(tid, "cmdline", &words) ? text_base_name((char *)words.items) : "",
		 sizeof(terms->name_as_run) - 1) = '\0';
}

static struct error *plan_modules(struct planning *planning)
{
	struct intervention_terms *terms = &planning->intervention->terms;
	AUTO_LOADED_MODULES struct loaded_modules modules = { 0 };
	AUTO_GUEST_FILES struct guest_files files = { 0 };
	struct resident_guest guest;

	TRY(loaded_modules_read(planning->tid, &planning->mappings, &modules));
	TRY(guest_files_open(terms->library, &files));
	TRY(resident_guest_find(planning->tid, &planning->mappings, &files, &guest));
	if (terms->wraps_locks && guest.file == files.plain)
		return error_new("its libmcount was preloaded without --locks; leave that out");
	if (guest.came_late)
		VEC_PUSH(&modules.list,
			 { guest.bias, guest.bias,
			   mapping_at(&planning->mappings, guest.bias)->inode,
			   copy_string(guest.file->path), copy_string(guest.file->path) });
	terms->loader = modules.loader;
	read_name(planning->tid, terms);
	read_spares(planning, &guest);
	VEC_FOR_EACH (module, &modules.list) {
		if (!plan_module(planning, module))
			return error_with_code(EAGAIN,
					       error_new("its libraries keep changing; try again"));
		if (planning->executable == NO_MODULE) {
			AUTO_FREE char *failure = request_server_take_failure(planning->server);

			return error_new("%s", failure ?: "its program cannot be planned");
		}
	}
	return NULL;
}

struct error *attach_plans_make(pid_t pid, struct request_server *server,
				struct intervention *intervention)
{
	struct planning planning = { proc_live_thread(pid), server, intervention,
				     .executable = NO_MODULE };

	planning.mappings = mappings_read(planning.tid);
	intervention->modules.count = 0;
	struct error *error = plan_modules(&planning);

	mappings_free(&planning.mappings);
	VEC_FREE(&planning.spares);
	return error;
}
