/* Arguments, results and counters as the plain listing shows them, under their record's line. */
#pragma once

#include <stdio.h>

#include "utils/trace/payload.h"

/* The bytes that the values take in uftrace's files. */
size_t listing_values_length(struct payload values, uint8_t word_size);
void listing_write_arguments(struct payload values, uint8_t word_size, struct names *names,
			     FILE *out);
void listing_write_result(struct payload values, uint8_t word_size, struct names *names, FILE *out);
void listing_write_counters(struct payload note, FILE *out);
