#include "libmcount/capture_specs.h"

#include "libmcount/modules.h"
#include "libmcount/recorder.h"

#define KNOWN_SITE_BITS 16
#define PROBE_LIMIT 32
#define RETIRED_SITE 1 /* its place is free, but does not end a search as 0 does */
#define KEPT_TARGET_LIMIT 0x40000

/* A site that finds no place here asks each time. */
static struct known_site {
	_Atomic uintptr_t site;
	_Atomic bool is_ready;
	struct capture_spec spec;
} known_sites[1 << KNOWN_SITE_BITS];
static _Atomic bool has_known_sites;
static struct capture_target kept_targets[KEPT_TARGET_LIMIT];
static _Atomic size_t kept_target_count;

static struct capture_spec ask(uintptr_t site, struct capture_target *targets)
{
	struct place place = modules_place(machine_code_address(site));
	struct request *request = request_begin();
	struct capture_spec spec = { .targets = targets };

	if (!request)
		return spec;
	request->module = place.module;
	request->area = place.address;
	if (request_send(request, REQUEST_CAPTURE)) {
		memcpy(&spec.request, request->path, sizeof(spec.request));
		spec.request.word_size = sizeof(uintptr_t);
		spec.request.target_count = MIN(spec.request.target_count, CAPTURE_TARGET_LIMIT);
		memcpy(targets, request->path + offsetof(struct capture_order, targets),
		       spec.request.target_count * sizeof(*targets));
		spec.largest_size = capture_spec_largest_size(&spec);
		spec.address = place.bias + (uintptr_t)request->area;
	}
	request_end(request);
	return spec;
}

/* `retired` had the place before. A library that is loaded again has the same targets. */
static bool keep_targets(struct capture_spec *spec, const struct capture_spec *retired)
{
	size_t count = spec->request.target_count, first = kept_target_count;

	if (count <= retired->request.target_count &&
	    !memcmp(spec->targets, retired->targets, count * sizeof(*kept_targets))) {
		spec->targets = retired->targets;
		return true;
	}
	do {
		if (first + count > KEPT_TARGET_LIMIT)
			return false;
	} while (!atomic_compare_exchange_weak(&kept_target_count, &first, first + count));
	spec->targets = memcpy(&kept_targets[first], spec->targets, count * sizeof(*kept_targets));
	return true;
}

static struct known_site *place_for(uintptr_t site, uint32_t probe)
{
	uint32_t home = (uint32_t)site * HASH_MULTIPLIER >> (32 - KNOWN_SITE_BITS);

	return &known_sites[(home + probe) % COUNT_OF(known_sites)];
}

const struct capture_spec *capture_spec_recall(uintptr_t site)
{
	for (uint32_t i = 0; i < PROBE_LIMIT && place_for(site, i)->site; i++) {
		struct known_site *known = place_for(site, i);

		if (known->site == site && known->is_ready)
			return &known->spec;
	}
	return NULL;
}

struct capture_spec capture_spec_learn(uintptr_t site, struct capture_target *targets)
{
	const struct capture_spec *recalled = capture_spec_recall(site);
	struct known_site *place = NULL;

	if (recalled)
		return *recalled;
	for (uint32_t i = 0; i < PROBE_LIMIT && !place; i++) {
		struct known_site *known = place_for(site, i);
		uintptr_t holder = known->site;

		if (holder <= RETIRED_SITE &&
		    atomic_compare_exchange_strong(&known->site, &holder, site))
			place = known;
	}
	has_known_sites = true;
	struct capture_spec spec = ask(site, targets);

	if (place && keep_targets(&spec, &place->spec)) {
		place->spec = spec;
		place->is_ready = true;
	} else if (place) {
		place->site = RETIRED_SITE;
	}
	return spec;
}

void capture_specs_retire(uintptr_t start, size_t size)
{
	for (size_t i = 0; has_known_sites && i < COUNT_OF(known_sites); i++) {
		if (known_sites[i].site - start < size) {
			known_sites[i].is_ready = false;
			known_sites[i].site = RETIRED_SITE;
		}
	}
}
