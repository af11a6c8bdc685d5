/* The program of the README's session: counts the primes below its argument. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_prime(long number)
{
	for (long divisor = 2; divisor * divisor <= number; divisor++) {
		if (number % divisor == 0)
			return false;
	}
	return true;
}

static long count_primes(long limit)
{
	long count = 0;

	for (long number = 2; number < limit; number++)
		count += is_prime(number);
	return count;
}

int main(int argc, char **argv)
{
	long limit = argc > 1 ? strtol(argv[1], NULL, 10) : 100;

	printf("%ld primes\n", count_primes(limit));
	return 0;
}
