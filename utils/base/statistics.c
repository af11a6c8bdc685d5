#include "utils/base/statistics.h"

#include <math.h>

/* The probability of |t| < sqrt(degrees) * tan(angle), which is a finite sum. */
static double probability_within(double angle, size_t degrees)
{
	double cosine = cos(angle), term = degrees % 2 ? cosine : 1, sum = 0;

	for (size_t power = degrees % 2; power + 2 <= degrees; power += 2) {
		sum += term;
		term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
	}
	return degrees % 2 ? M_2_PI * (angle + sin(angle) * sum) : sin(angle) * sum;
}

double student_t(double confidence, size_t degrees_of_freedom)
{
	double low = 0, high = M_PI_2;

	for (int step = 0; step < 50; step++) {
		double middle = (low + high) / 2;

		*(probability_within(middle, degrees_of_freedom) < confidence ? &low : &high) =
			middle;
	}
	return sqrt((double)degrees_of_freedom) * tan(low);
}
