/* Learns from the dynamic loader which modules come and go, and has each new one hooked. */
#pragma once

/* Hooks the modules that the process starts with, and arranges to hear of later ones. */
void loader_start(void);
/* Hooks the new modules and forgets the unloaded ones. Calls libc. */
void loader_rescan(void);
