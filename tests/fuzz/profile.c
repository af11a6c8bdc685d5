/* A stored profile of any bytes is refused, or can be merged, stored again, split by samples and
 * ordered. */
#include "utils/optimise/order/algorithms.h"
#include "utils/profile/hot_code.h"
#include "utils/profile/store.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(profile_free) struct profile *copy = NULL;
	AUTO(error_free) struct error *error = profile_decode(bytes, size, &profile);
	AUTO_VEC byte_vec stored = { 0 };

	if (error)
		return 0;
	profile_sort(&profile);
	profile_encode(profile, &stored);
	if (profile_decode(stored.items, stored.count, &copy))
		abort();

	AUTO_VEC timed_address_vec times = { 0 };

	for (uint32_t function = 0; function < profile->stats.count; function++) {
		uint64_t left = profile->stats.items[function].self;

		hot_addresses(profile, function, &times);
		VEC_FOR_EACH (time, &times) {
			if (time->ns > left)
				abort();
			left -= time->ns;
		}
	}

	AUTO(workload_free) struct workload *workload = NULL;

	if (copy->catalog->modules.count) {
		workload = workload_from_module(copy, 0);
		free(order_automatically(workload).items);
		free(order_by_c3(workload).items);
		free(order_by_bp(workload).items);
	}
	return 0;
}
