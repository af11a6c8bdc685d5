/* What few samples can tell. */
#pragma once

#include <stddef.h>

/* Student's t: the bound within which, in either direction, lies `confidence` of the probability.
 */
double student_t(double confidence, size_t degrees_of_freedom);
