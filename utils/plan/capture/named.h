/* The values of a function whose types are known, and specs that go by names: req->header.id/x. */
#pragma once

#include "utils/plan/capture/types.h"

/* A parameter or the result, and where the calling convention puts it. */
struct placed_value {
	const struct type_summary *type;
	struct value_place place;
	struct aggregate_place aggregate;
	uint8_t argument; /* the N of an integer argN, else 0 */
};

struct placed_signature {
	struct type_reader reader;
	struct placed_value result;
	VEC(struct placed_value) parameters; /* as far as they can be captured */
};

/* It borrows from `signature`. Free its parameters. */
struct placed_signature signature_place(const struct signature *signature,
					const struct calling_convention *convention,
					size_t field_limit);
struct capture_item item_of_value(const struct type_reader *reader, struct placed_value value);

bool spec_is_named(const char *spec);
/* Finds the mistakes that need no types. */
struct error *named_spec_check(const char *spec, const struct calling_convention *convention);
/* Whether it starts with `retval` or with a parameter that there is. */
bool named_spec_applies(const struct placed_signature *signature, const char *spec);
/* With `is_output`, it is for -R, and so has to lead to memory that the call can change. */
struct error *named_spec_resolve(const struct placed_signature *signature, const char *spec,
				 bool is_output, struct capture_item *out);
