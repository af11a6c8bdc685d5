/* The places of the guest's private data that the trampolines use. Checked in thread.c. */
#pragma once

#include "utils/protocol/ring.h"

/* struct generations */
#define GENERATIONS_CURRENT 0
#define GENERATIONS_CYCLES 4

/* struct thread */
#define THREAD_GENERATION 0
#define THREAD_RING __SIZEOF_POINTER__
#define THREAD_WATERMARK (2 * __SIZEOF_POINTER__)
#define THREAD_WRITER (3 * __SIZEOF_POINTER__)

/* A watched exit that is further than this below the watermark may be on another stack. */
#define WATERMARK_REACH 0x10000
/* Has the next watched exit recorded, wherever it is. */
#define WATERMARK_ANYWHERE 1

/*
 * The functions of libc that libmcount looks in on, and then jumps to with the arguments and the
 * return address as they were. Each has a case in forward.c.
 */
#define FORWARDED_FUNCTIONS(X) \
	X(dlsym) \
	X(dlvsym) \
	X(longjmp) \
	X(_longjmp) \
	X(siglongjmp) \
	X(__longjmp_chk) \
	X(makecontext) \
	X(swapcontext) \
	X(setcontext) \
	X(pthread_cancel) \
	X(vfork)
