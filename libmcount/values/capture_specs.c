#include "libmcount/values/capture_specs.h"

#include "libmcount/patching/modules.h"
#include "libmcount/recorder.h"

#define KNOWN_SITE_BITS 16
#define PROBE_LIMIT 32
#define RETIRED_SITE 1 /* its place is free, but does not end a search as 0 does */
#define STORE_WORDS (2 * MIB)

/* A site that finds no place here asks each time. */
static struct known_site {
	_Atomic uintptr_t site;
	_Atomic(const struct capture_spec *) spec; /* NULL until it is ready */
	uintptr_t address;
} known_sites[1 << KNOWN_SITE_BITS];
static _Atomic bool has_known_sites;

static const struct capture_spec no_spec;
static uint32_t store[STORE_WORDS];
static _Atomic size_t stored_words;
/* A library that is loaded again has the same ids, and so takes no more of the store. */
static _Atomic(const struct capture_spec *) by_id[1 << 18], by_exit_id[UINT16_MAX + 1];

static const struct capture_spec *keep(const struct capture_spec *sent)
{
	uint32_t id = sent->request.id;
	const struct capture_spec *earlier = by_id[id % COUNT_OF(by_id)];
	size_t count = (size_t)sent->request.target_count + sent->exit_target_count;
	size_t size = sizeof(*sent) + count * sizeof(*sent->targets), first = stored_words;

	if (!id || count > CAPTURE_TARGET_LIMIT)
		return &no_spec;
	if (earlier && earlier->request.id == id)
		return earlier;
	do {
		if (first + size / sizeof(*store) > STORE_WORDS) {
			recorder_count_loss(LOST_VALUES);
			return &no_spec;
		}
	} while (!atomic_compare_exchange_weak(&stored_words, &first,
					       first + size / sizeof(*store)));
	const struct capture_spec *kept = memcpy(&store[first], sent, size);

	by_exit_id[kept->exit_id] = by_id[id % COUNT_OF(by_id)] = kept;
	return kept;
}

const struct capture_spec *capture_spec_of_exit(uint16_t exit_id)
{
	return by_exit_id[exit_id] ?: &no_spec;
}

static struct site_capture ask(uintptr_t site)
{
	struct place place = modules_place(machine_code_address(site));
	struct request *request = request_begin();
	struct site_capture found = { &no_spec, 0 };

	if (!request)
		return found;
	request->module = place.module;
	request->area = place.address;
	if (request_send(request, REQUEST_CAPTURE))
		found = (struct site_capture){ keep((const void *)request->path),
					       place.bias + (uintptr_t)request->area };
	request_end(request);
	return found;
}

static struct known_site *place_for(uintptr_t site, uint32_t probe)
{
	uint32_t home = (uint32_t)site * HASH_MULTIPLIER >> (32 - KNOWN_SITE_BITS);

	return &known_sites[(home + probe) % COUNT_OF(known_sites)];
}

static inline const struct known_site *find(uintptr_t site)
{
	for (uint32_t i = 0; i < PROBE_LIMIT && place_for(site, i)->site; i++) {
		const struct known_site *known = place_for(site, i);

		if (known->site == site && known->spec)
			return known;
	}
	return NULL;
}

const struct capture_spec *capture_spec_recall(uintptr_t site)
{
	const struct known_site *known = find(site);

	return known ? known->spec : NULL;
}

struct site_capture capture_spec_find(uintptr_t site)
{
	const struct known_site *known = find(site);

	return known ? (struct site_capture){ known->spec, known->address } :
		       (struct site_capture){ 0 };
}

struct site_capture capture_spec_learn(uintptr_t site)
{
	struct site_capture recalled = capture_spec_find(site);
	struct known_site *place = NULL;

	if (recalled.spec)
		return recalled;
	for (uint32_t i = 0; i < PROBE_LIMIT && !place; i++) {
		struct known_site *known = place_for(site, i);
		uintptr_t holder = known->site;

		if (holder <= RETIRED_SITE &&
		    atomic_compare_exchange_strong(&known->site, &holder, site))
			place = known;
	}
	has_known_sites = true;
	struct site_capture found = ask(site);

	if (place) {
		place->address = found.address;
		place->spec = found.spec;
	}
	return found;
}

void capture_specs_retire(uintptr_t start, size_t size)
{
	for (size_t i = 0; has_known_sites && i < COUNT_OF(known_sites); i++) {
		if (known_sites[i].site - start < size) {
			known_sites[i].spec = NULL;
			known_sites[i].site = RETIRED_SITE;
		}
	}
}

void capture_specs_forget(void)
{
	capture_specs_retire(0, SIZE_MAX);
	for (size_t i = 0; stored_words && i < COUNT_OF(by_id); i++) {
		if (by_id[i])
			by_id[i] = NULL;
		if (i < COUNT_OF(by_exit_id) && by_exit_id[i])
			by_exit_id[i] = NULL;
	}
}
