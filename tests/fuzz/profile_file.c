/*
 * Any bytes given as fdata or YAML are refused, or can be exported in BOLT's formats, with advice.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/optimise/optimisers.h"
#include "utils/profile/files/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define BOLT_FORMAT_COUNT 3

static void export_all(const struct profile *profile)
{
	FILE *nowhere = fopen("/dev/null", "w");
	struct optimiser_request request = { profile, .output = { nowhere, "out" } };

	for (size_t i = 0; i < BOLT_FORMAT_COUNT; i++) {
		AUTO_VEC text_vec advice = { 0 };
		AUTO(error_free)
		struct error *error = optimiser_export(&optimiser_formats[i], &request, &advice);

		if (!error && !advice.count)
			abort();
		VEC_FOR_EACH (line, &advice)
			free(*line);
	}
	fclose(nowhere);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	int file = memfd_create("profile", 0);

	if (file < 0 || !file_write_all(file, bytes, size))
		abort();

	AUTO_FREE char *path = format_string("/proc/self/fd/%d", file);
	AUTO(profile_free) struct profile *profile = profile_new();
	AUTO(error_free) struct error *error = profile_file_read(path, profile);

	close(file);
	if (!error) {
		profile_sort(&profile);
		export_all(profile);
	}
	return 0;
}
