/* A stored profile of any bytes is refused, or can be merged, stored again and ordered. */
#include "utils/optimise/order/algorithms.h"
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

	AUTO(workload_free) struct workload *workload = NULL;

	if (copy->catalog->modules.count) {
		workload = workload_from_module(copy, 0);
		free(order_automatically(workload).items);
		free(order_by_c3(workload).items);
		free(order_by_bp(workload).items);
	}
	return 0;
}
