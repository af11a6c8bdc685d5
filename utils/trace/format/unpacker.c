#include "utils/trace/format/unpacker.h"

#include "utils/base/threads.h"

struct order {
	uint64_t offset;
	struct chunk chunk;
	bool is_intact;
};

struct unpacker {
	int events;
	uint32_t trace_id;
	pthread_t thread;
	struct order orders[UNPACKER_CHUNKS];
	size_t taken;
	/* For changing the rest, and for reading what the other thread changes. */
	pthread_mutex_t lock;
	pthread_cond_t change;
	size_t asked, unpacked;
	bool stops;
};

static void *unpack_orders(void *argument)
{
	struct unpacker *self = argument;
	AUTO_VEC byte_vec block = { 0 };
	struct codec codec = { 0 };

	pthread_mutex_lock(&self->lock);
	while (!self->stops) {
		if (self->unpacked == self->asked) {
			pthread_cond_wait(&self->change, &self->lock);
			continue;
		}
		struct order *order = &self->orders[self->unpacked % UNPACKER_CHUNKS];
		struct block_place place = { self->trace_id, order->offset };

		pthread_mutex_unlock(&self->lock);
		order->is_intact = block_read(self->events, place, &block) &&
				   chunk_unpack(&order->chunk, &codec, &block, CHUNK_STREAMS);
		pthread_mutex_lock(&self->lock);
		self->unpacked++;
		pthread_cond_signal(&self->change);
	}
	pthread_mutex_unlock(&self->lock);
	codec_free(&codec);
	return NULL;
}

struct unpacker *unpacker_start(int events, uint32_t trace_id)
{
	AUTO_FREE struct unpacker *self = NEW(struct unpacker);

	*self = (struct unpacker){ .events = events,
				   .trace_id = trace_id,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .change = PTHREAD_COND_INITIALIZER };
	return thread_start_unsignalled(&self->thread, unpack_orders, self) ? TAKE(self) : NULL;
}

void unpacker_free(struct unpacker *self)
{
	pthread_mutex_lock(&self->lock);
	self->stops = true;
	pthread_cond_signal(&self->change);
	pthread_mutex_unlock(&self->lock);
	pthread_join(self->thread, NULL);
	for (size_t i = 0; i < UNPACKER_CHUNKS; i++)
		chunk_free(&self->orders[i].chunk);
	free(self);
}

void unpacker_ask(struct unpacker *self, const uint64_t *offsets, size_t count)
{
	pthread_mutex_lock(&self->lock);
	for (size_t i = 0; i < count; i++)
		self->orders[self->asked++ % UNPACKER_CHUNKS].offset = offsets[i];
	pthread_cond_signal(&self->change);
	pthread_mutex_unlock(&self->lock);
}

bool unpacker_take(struct unpacker *self, uint64_t offset, struct chunk *chunk)
{
	if (self->taken == self->asked)
		return false;
	pthread_mutex_lock(&self->lock);
	while (self->taken == self->unpacked)
		pthread_cond_wait(&self->change, &self->lock);
	pthread_mutex_unlock(&self->lock);
	struct order *order = &self->orders[self->taken++ % UNPACKER_CHUNKS];
	struct chunk used = *chunk;

	*chunk = order->chunk;
	order->chunk = used;
	return order->is_intact && order->offset == offset;
}
