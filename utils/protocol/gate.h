/*
 * A word that keeps threads still while one of them changes the code, even if the tracer that
 * stopped them dies meanwhile. A thread that is let loose changes GATE_UNDECIDED to GATE_OPEN, and
 * the one that is to make the change changes it to GATE_SHUT. Whichever comes first decides.
 */
#pragma once

enum gate { GATE_UNDECIDED, GATE_SHUT, GATE_OPEN };
