/* Emits an analysed module's thunks for one place of its area, and keeps the plan files open. */
#include "utils/plan/module.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "utils/base/by_address.h"
#include "utils/plan/plan_file.h"
#include "utils/protocol/plan_first.h"

/* Each page that a process writes to costs it a fault and a copy. Past this, it maps images. */
#define MAX_WRITTEN_PAGES 128

uint64_t module_data_size(const struct module_plan *plan)
{
	uint64_t states = plan->planner->options.instrumentation == INSTRUMENT_FIRST_CALLS ?
				  plan->analysis.list.sites.count :
				  0;

	if (plan->blocks)
		return block_plan_data_size(plan->blocks);
	return ALIGN_UP(sizeof(struct plan_data) + states * sizeof(struct plan_first_state),
			PLAN_ALIGN);
}

/* The guest writes to them unchecked. */
static bool is_writable(const struct elf_file *file, uint64_t semaphore)
{
	const struct elf_segment *segment = elf_file_segment_at(file, semaphore);
	const struct elf_section *section = elf_file_section_at(file, semaphore);

	return semaphore && semaphore % sizeof(uint16_t) == 0 &&
	       (segment ? segment->flags & PF_W : section && (section->flags & SHF_WRITE));
}

static void emit_semaphores(const struct module_plan *plan, struct emitter *emitter)
{
	AUTO_MAP struct map seen = { 0 };

	for (size_t i = 0; plan->probes.count && i < plan->analysis.list.sites.count; i++) {
		const struct site *site = &plan->analysis.list.sites.items[i];
		uint64_t semaphore = site->entry_point == PLAN_PROBE ?
					     LAST_UP_TO(&plan->probes, site->address)->semaphore :
					     0;

		if (!is_writable(plan->file, semaphore) || (*map_at(&seen, semaphore))++)
			continue;
		VEC_RESIZE(&emitter->code, ALIGN_UP(emitter->code.count, sizeof(semaphore)));
		if (!emitter->semaphore_count++)
			emitter->semaphore_offset = emitter->code.count;
		emit_bytes(emitter, &semaphore, sizeof(semaphore));
	}
}

static struct emitter emit(const struct module_plan *plan, const struct module_code *code,
			   uint64_t area, u32_vec *continuations)
{
	const struct site_list *list = &plan->analysis.list;
	struct emitter emitter = { .module = code,
				   .lists_moves = plan->planner->options.may_switch,
				   .data_address = area,
				   .code_address = area + module_data_size(plan) };

	VEC_RESIZE(continuations, list->sites.count);
	if (plan->blocks)
		block_plan_emit(plan->blocks, &emitter);
	if (!plan->blocks || list->sites.count)
		plan->arch->emit(&emitter, list, continuations->items);
	memcpy(emitter.static_functions, plan->analysis.totals.static_functions,
	       sizeof(emitter.static_functions));
	VEC_FOR_EACH (site, &list->sites) {
		if (site->entry_point == PLAN_WRAP)
			emitter.static_functions[site->import] =
				emitter.code_address +
				continuations->items[site - list->sites.items] + site->is_thumb;
	}
	emit_semaphores(plan, &emitter);
	emitter_finish(&emitter);
	return emitter;
}

/*
 * Emitting takes a tenth of the time to plan a large program. So where reach is no concern, its
 * area is chosen before the size is known, and what is emitted to measure it serves its first link
 * too.
 */
static uint64_t guess_area(const struct module_plan *plan)
{
	uint64_t size = module_data_size(plan) +
			ALIGN_UP(plan->analysis.list.sites.count * AREA_BYTES_PER_SITE, PLAN_ALIGN);

	if (!plan->role.is_executable || plan->file->type != ET_DYN || plan->blocks ||
	    size < LARGE_CODE || plan->file->end + size > plan->arch->reach)
		return 0;
	return ALIGN_DOWN(plan->file->start, PLAN_ALIGN) - size;
}

void module_drop_measured_code(struct module_plan *plan)
{
	if (plan->measured_code)
		emitter_free(plan->measured_code);
	free(TAKE(plan->measured_code));
}

void module_measure(struct module_plan *plan)
{
	struct analysis *analysis = &plan->analysis;
	struct module_code code = { .file = plan->file, .dynamic = plan->dynamic };

	if (!analysis->list.sites.count && !analysis->list.exits.count &&
	    !analysis->list.unhooked.count)
		return;

	uint64_t guess = guess_area(plan);
	struct emitter emitter = emit(plan, &code, guess ?: ALIGN_UP(plan->file->end, PLAN_ALIGN),
				      &analysis->continuations);
	uint64_t last_page = UINT64_MAX;

	analysis->totals.code_size = emitter.code.count;
	analysis->own_code = emitter.own_code;
	emitter.own_code = (own_code_vec){ 0 };
	/* The other totals of a copy take in all the code already. */
	for (size_t i = 0; i < emitter.patches.count && !plan->blocks; i++) {
		const struct plan_patch *patch = &emitter.patches.items[i];

		analysis->totals.patched_pages += patch->address / SMALLEST_PAGE != last_page;
		last_page = patch->address / SMALLEST_PAGE;
		analysis->totals.lowest_patch = emitter.patches.items[0].address;
		analysis->totals.highest_patch = patch->address + patch->size;
	}
	if (guess &&
	    (int64_t)(emitter_here(&emitter) - ALIGN_DOWN(plan->file->start, PLAN_ALIGN)) <= 0) {
		analysis->totals.guessed_area = guess;
		plan->measured_code = memcpy(NEW(struct emitter), &emitter, sizeof(emitter));
	} else {
		emitter_free(&emitter);
	}
}

/*
 * A place that is likely to be free in every process. Below a program there is nothing, and far
 * above one with a fixed address only a heap that can move. Libraries lie side by side, so their
 * areas do too, further down.
 */
static uint64_t preferred_area(const struct module_plan *plan)
{
	const struct module_layout *layout = &plan->layout;
	int64_t size = (int64_t)layout->area_size;
	int64_t lowest = (int64_t)ALIGN_UP(layout->area_min, PLAN_ALIGN);
	int64_t below = (int64_t)ALIGN_DOWN(layout->start, PLAN_ALIGN) - size;
	uint64_t middle = layout->start + (layout->end - layout->start) / 2;
	int64_t far_below = (int64_t)ALIGN_DOWN(middle - plan->arch->reach / 3 * 2, PLAN_ALIGN);

	if (below < lowest || (plan->file->type == ET_EXEC && below < (int64_t)MIB))
		return ALIGN_DOWN(layout->area_max - layout->area_size, PLAN_ALIGN);
	return (uint64_t)(plan->role.is_executable ? below : MIN(below, MAX(far_below, lowest)));
}

void module_lay_out(struct module_plan *plan)
{
	const struct analysis_totals *totals = &plan->analysis.totals;
	struct module_layout *layout = &plan->layout;

	if (totals->patched_pages == 0)
		return;
	layout->area_size = module_data_size(plan) + ALIGN_UP(totals->code_size, PLAN_ALIGN);
	layout->area_min = totals->highest_patch - plan->arch->reach;
	layout->area_max = totals->lowest_patch + plan->arch->reach;
	layout->area_preferred = totals->guessed_area ?: preferred_area(plan);
}

/* A long build may need a descriptor for each of thousands of programs. */
int plan_memory_file(void)
{
	int descriptor = memfd_create("tracer-plan", MFD_CLOEXEC);
	struct rlimit limit;

	if (descriptor < 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0)
		return descriptor;
	if ((rlim_t)descriptor > limit.rlim_cur / 2) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
	return descriptor;
}

/* Gives a descriptor, or -1 and errno. A cache that is full or read-only is no obstacle. */
static int write_plan(const struct module_plan *plan, const struct emitter *emitter, bool as_images,
		      const char *cache_name)
{
	struct cache_entry entry;

	if (cache_name && plan_cache_begin(plan->planner->cache, &entry)) {
		int descriptor =
			plan_cache_finish(plan->planner->cache, &entry, cache_name,
					  plan_file_write(entry.descriptor, emitter, as_images));

		if (descriptor >= 0)
			return descriptor;
	}

	int descriptor = plan_memory_file();

	if (descriptor < 0 || plan_file_write(descriptor, emitter, as_images))
		return descriptor;

	int cause = errno;

	close(descriptor);
	errno = cause;
	return -1;
}

/* Closes the original. */
static int copy_to_memory(int original)
{
	int copy = plan_memory_file();
	ssize_t size = 1;

	for (off_t done = 0; copy >= 0 && size > 0;)
		size = sendfile(copy, original, &done, GIB);
	if (size < 0) {
		close(copy);
		copy = -1;
	}
	close(original);
	return copy;
}

/*
 * Images take time to copy, and run from the cache. Patches are kept too, since the program waits
 * while they are emitted, but only for the place that most processes get.
 */
static char *name_in_cache(const struct module_plan *plan, uint64_t area, bool as_images)
{
	if (!plan->cache_key || (as_images ? !plan_cache_can_execute(plan->planner->cache) :
					     area != plan->layout.area_preferred))
		return NULL;
	return format_string("%s-%" PRIx64 "%s.%s", plan->cache_key, area,
			     plan->planner->options.may_switch ? "m" : "",
			     as_images ? "plan" : "patches");
}

static int open_plan(struct module_plan *plan, const struct module_code *code, uint64_t area,
		     bool as_images)
{
	AUTO_FREE char *cache_name = name_in_cache(plan, area, as_images);
	int descriptor = cache_name ? plan_cache_find(plan->planner->cache, cache_name) : -1;
	AUTO_VEC u32_vec continuations = { 0 };

	if (descriptor < 0 && plan->measured_code && plan->measured_code->data_address == area) {
		plan->measured_code->module = code;
		descriptor = write_plan(plan, plan->measured_code, as_images, cache_name);
	} else if (descriptor < 0) {
		struct emitter emitter = emit(plan, code, area, &continuations);

		descriptor = write_plan(plan, &emitter, as_images, cache_name);
		emitter_free(&emitter);
	}
	module_drop_measured_code(plan);
	return descriptor >= 0 && cache_name && !as_images ? copy_to_memory(descriptor) :
							     descriptor;
}

struct error *module_plan_link(struct module_plan *plan, uint64_t area, bool as_images,
			       const char **path)
{
	struct module_code code = { .file = plan->file, .dynamic = plan->dynamic };
	const struct module_layout *layout = &plan->layout;
	bool allows_images = plan_file_allows_images(&code);

	if (!layout->area_size || (int64_t)area < (int64_t)layout->area_min ||
	    (int64_t)area > (int64_t)(layout->area_max - layout->area_size))
		return error_new("no memory is free within reach of %s", plan->module.path);
	if (as_images && !allows_images)
		return error_new("the code of %s can neither be written nor replaced",
				 plan->module.path);
	/* A library that is only watched keeps its name among the mappings. */
	as_images |= allows_images && plan->analysis.totals.patched_pages > MAX_WRITTEN_PAGES &&
		     plan->analysis.list.sites.count > MAX_WRITTEN_PAGES;
	VEC_FOR_EACH (link, &plan->links) {
		if (link->area == area && link->has_images == as_images) {
			*path = link->path;
			return NULL;
		}
	}

	int descriptor = open_plan(plan, &code, area, as_images);

	if (descriptor < 0)
		return error_errno("cannot write the plan for %s", plan->module.path);
	VEC_PUSH(&plan->links, { area, as_images, descriptor,
				 format_string("/proc/%d/fd/%d", (int)getpid(), descriptor) });
	*path = VEC_LAST(&plan->links).path;
	return NULL;
}
