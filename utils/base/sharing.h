/* Work that several threads share, by taking parts of it until none is left. */
#pragma once

/*
 * Runs `work` on this thread and on others, one for each usable CPU up to `most` in all, and waits
 * for them. Threads that cannot be started are done without.
 */
void share_work(unsigned most, void (*work)(void *shared), void *shared);
