/* Fetches debug files from the servers that DEBUGINFOD_URLS names. Threads may call this at once.
 */
#pragma once

/*
 * The path, to free, of the file with this build id (in hex) in the client's cache. NULL if no
 * server is named or has it. `subject` names it in messages.
 */
char *debuginfod_fetch(const char *build_id, const char *subject);
