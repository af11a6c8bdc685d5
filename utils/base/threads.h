#pragma once

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

/* Starts a thread that takes no signal, so that those reach the main one. Fails with errno. */
static inline bool thread_start_unsignalled(pthread_t *thread, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	errno = pthread_create(thread, &attributes, run, argument);
	pthread_attr_destroy(&attributes);
	return !errno;
}
