/* Whatever a program writes to its rings and counters, the recorder makes properly nested events of
 * it. */
#include "tests/unit/ring_rig.c" /* NOLINT(bugprone-suspicious-include): a target is one file */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t count = size / RING_CELL_SIZE;
	AUTO_FREE struct ring_cell *cells = NEW_ARRAY(struct ring_cell, count);
	struct ring_rig rig;

	memcpy(cells, data, count * RING_CELL_SIZE);
	ring_rig_start(&rig);
	ring_rig_learn(&rig, &(struct ring_owner){ 0 }, cells, count);
	struct stream *parent = stream_open(&rig.streams, &(struct ring_owner){ .tid = 1 });
	struct stream *child =
		stream_open(&rig.streams, &(struct ring_owner){ .tid = 2, .fork_token = 1 });

	if (size % 2) {
		char *table = (char *)ring_rig_throttle(&rig, parent) + RING_SIZE;

		ring_rig_throttle(&rig, child);
		/* It takes a hundred calls to get a counter. */
		for (int round = 0; round < 128; round++)
			ring_rig_feed(parent, cells, MIN(count / 2, 16), SIZE_MAX);
		memcpy(table, data, size % 4 == 1 ? MIN(size, COUNTERS_SIZE) : 0);
		stream_collect_counts(parent, RING_START, 0);
	}
	ring_rig_feed(parent, cells, count / 2, 7);
	ring_rig_feed(child, cells + count / 2, count - count / 2, SIZE_MAX);
	stream_close(parent, false);
	stream_close(child, true);
	if (!rig.is_well_formed)
		abort();
	ring_rig_free(&rig);
	return 0;
}
