/*
 * The recorder's side of the shared memory (utils/protocol/session.h). Any traced program can write
 * to all of it, so nothing that is read from there is trusted.
 */
#pragma once

#include "utils/base/vec.h"
#include "utils/protocol/session.h"
#include "utils/record/transport/fd_socket.h"

struct channel {
	struct session *session;
	struct session_address address;
	struct fd_socket *fd_socket; /* or NULL */
	char *assignment; /* for the program's environment */
	VEC(char *) banks;
	bool may_be_dormant; /* as the session says, which the program can overwrite */
	bool throttles;
};

/*
 * The calling thread must outlast the channel: guests take its end for the recorder's death. They
 * are `root` and the processes below it.
 */
struct error *channel_open(struct channel *channel, pid_t root, bool throttles);
/* Tells the guests that are still running to go on alone. */
void channel_close(struct channel *channel);

/* Whether any process but the recorder has the session mapped. */
bool channel_has_guests(const struct channel *channel);

/* Adds RINGS_PER_BANK free rings. */
struct error *channel_add_bank(struct channel *channel);
size_t channel_free_ring_count(const struct channel *channel);
size_t channel_ring_count(const struct channel *channel);
struct ring *channel_ring(const struct channel *channel, size_t number);
/* Empties a ring whose thread has ended, returns its memory and offers it again. */
void channel_free_ring(struct channel *channel, size_t number, uint64_t bytes_used);

void futex_wake_all(_Atomic uint32_t *word);
/* Safe in a signal handler. */
void bell_ring(struct bell *bell);
/* Sleeps unless the bell has rung since its count was `seen`. */
void bell_wait(struct bell *bell, uint32_t seen, uint64_t timeout_ns);

bool thread_is_gone(int32_t tid);
