#pragma once

/*
 * Redis and Valkey end a crash report by cancelling their threads, and then testing every anonymous
 * mapping with patterns. No hook can run while its own data is overwritten, so in those programs
 * this takes the hooks out, and tells the recorder.
 */
void memory_test_make_way(void);
