/*
 * A recogniser for the Itanium C++ ABI, section 5.1, with the forms for concepts that clang 18 and
 * gcc 14 added. It copies what it reads, except inside the parts that are left out. What is kept
 * comes first in its symbol, so it refers to no substitution.
 */
#include "utils/elf/bare_name.h"

#include <ctype.h>

#include "utils/base/text.h"

struct reader {
	const char *at;
	char_vec kept;
	bool is_skipping;
	/* Before version 11, gcc wrote A::x as sr1A1x and not as sr1AE1x. */
	bool has_old_scopes;
	bool met_scope;
};

typedef bool rule(struct reader *in);

static rule encoding, name, type, expression, template_argument, parameter_declaration;

/* NOLINTBEGIN(misc-no-recursion): bounded by the length of a symbol, which the caller limits */

static bool advance(struct reader *in, size_t length)
{
	if (!in->is_skipping)
		VEC_APPEND(&in->kept, in->at, length);
	in->at += length;
	return true;
}

static bool take(struct reader *in, const char *word)
{
	return *in->at == *word && text_starts_with(in->at, word) && advance(in, strlen(word));
}

static bool is_among(char letter, const char *letters)
{
	return letter && strchr(letters, letter);
}

/* `first` and then one of `seconds`. */
static bool take_pair(struct reader *in, char first, const char *seconds)
{
	return *in->at == first && is_among(in->at[1], seconds) && advance(in, 2);
}

static bool take_all(struct reader *in, const char *letters)
{
	return advance(in, strspn(in->at, letters));
}

static bool is_at_digit(const struct reader *in)
{
	return isdigit((unsigned char)*in->at);
}

/* It may be empty. */
static bool number(struct reader *in)
{
	take(in, "n");
	return take_all(in, "0123456789");
}

static bool index_number(struct reader *in)
{
	return number(in) && take(in, "_");
}

static bool repeat_until(struct reader *in, rule *item, const char *end)
{
	while (!take(in, end)) {
		if (!item(in))
			return false;
	}
	return true;
}

static bool leave_out(struct reader *in, rule *part, const char *replacement)
{
	bool was_skipping = in->is_skipping;

	in->is_skipping = true;
	bool is_valid = part(in);

	in->is_skipping = was_skipping;
	if (!was_skipping)
		VEC_APPEND_TEXT(&in->kept, replacement);
	return is_valid;
}

static bool source_name(struct reader *in)
{
	char *start;
	size_t length = is_at_digit(in) ? strtoul(in->at, &start, 10) : 0;

	return length && strnlen(start, length) == length &&
	       advance(in, (size_t)(start - in->at) + length);
}

static bool template_arguments(struct reader *in)
{
	return take(in, "I") && repeat_until(in, template_argument, "E");
}

static bool any_arguments(struct reader *in)
{
	return *in->at != 'I' || leave_out(in, template_arguments, "");
}

static bool simple_id(struct reader *in)
{
	return source_name(in) && any_arguments(in);
}

static bool discriminator(struct reader *in)
{
	if (take_pair(in, '_', "0123456789"))
		return number(in);
	if (text_starts_with(in->at, "__") && isdigit((unsigned char)in->at[2]))
		return advance(in, 2) && index_number(in);
	return true;
}

static bool template_parameter(struct reader *in)
{
	return take(in, "T") && (!take(in, "L") || index_number(in)) && index_number(in);
}

static bool substitution(struct reader *in)
{
	return take_pair(in, 'S', "tabsiod") ||
	       (take(in, "S") && take_all(in, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") &&
		take(in, "_"));
}

static bool operator_name(struct reader *in)
{
	if (take(in, "cv"))
		return leave_out(in, type, "i");
	if (take(in, "li") || take_pair(in, 'v', "0123456789"))
		return source_name(in);
	return islower((unsigned char)*in->at) && isalpha((unsigned char)in->at[1]) &&
	       advance(in, 2);
}

static bool is_at_declaration(const struct reader *in)
{
	return *in->at == 'T' && is_among(in->at[1], "ykntp");
}

/* Of a function or a lambda, with its constraints. */
static bool parameters(struct reader *in)
{
	bool is_valid = true;

	while (is_valid && *in->at && !is_among(*in->at, "E.")) {
		is_valid = take(in, "Q")	 ? expression(in) :
			   is_at_declaration(in) ? parameter_declaration(in) :
						   type(in);
	}
	return is_valid;
}

/* The module that it is attached to, and the mark of a friend. */
static bool attachments(struct reader *in)
{
	while (take(in, "WP") || take(in, "W")) {
		if (!source_name(in))
			return false;
	}
	take(in, "F");
	return true;
}

static bool inherited_constructor(struct reader *in)
{
	return take(in, "C") && take_pair(in, 'I', "12345") && type(in);
}

static bool untagged_name(struct reader *in)
{
	if (is_at_digit(in))
		return source_name(in);
	if (take(in, "L"))
		return untagged_name(in) && discriminator(in);
	if (take(in, "Ul"))
		return leave_out(in, parameters, "v") && take(in, "E") && index_number(in);
	if (take_pair(in, 'U', "tb"))
		return index_number(in);
	if (take(in, "DC"))
		return repeat_until(in, source_name, "E");
	if (text_starts_with(in->at, "CI"))
		return leave_out(in, inherited_constructor, "C1");
	return take_pair(in, 'C', "12345") || take_pair(in, 'D', "012345") || operator_name(in);
}

static bool unqualified_name(struct reader *in)
{
	bool is_valid = leave_out(in, attachments, "") && untagged_name(in);

	while (is_valid && take(in, "B"))
		is_valid = source_name(in);
	return is_valid;
}

static bool nested_part(struct reader *in)
{
	if (*in->at == 'I')
		return any_arguments(in);
	if (*in->at == 'S')
		return substitution(in);
	if (*in->at == 'T')
		return template_parameter(in);
	if (take_pair(in, 'D', "tT"))
		return expression(in) && take(in, "E");
	return take(in, "M") || unqualified_name(in);
}

static bool object_qualifiers(struct reader *in)
{
	return take_all(in, "HrVKRO");
}

static bool name(struct reader *in)
{
	if (take(in, "N"))
		return leave_out(in, object_qualifiers, "") && repeat_until(in, nested_part, "E");
	if (take(in, "Z")) {
		if (!encoding(in) || !take(in, "E") || (take(in, "d") && !index_number(in)))
			return false;
		bool is_string = *in->at == 's' && !islower((unsigned char)in->at[1]);

		return (is_string ? advance(in, 1) : name(in)) && discriminator(in);
	}
	if (!take(in, "St") && *in->at == 'S')
		return substitution(in) && any_arguments(in);
	return unqualified_name(in) && any_arguments(in);
}

static bool function_type_part(struct reader *in)
{
	/* At the end, these qualify the function and start no type. */
	if (is_among(*in->at, "RO") && in->at[1] == 'E')
		return advance(in, 1);
	return take(in, "Y") || type(in);
}

/* Of an array, a vector or a _BitInt. */
static bool dimension(struct reader *in)
{
	return is_at_digit(in) || *in->at == '_' ? index_number(in) :
						   expression(in) && take(in, "_");
}

static bool extended_type(struct reader *in)
{
	if (take_pair(in, 'D', "pox"))
		return type(in);
	if (take_pair(in, 'D', "tT"))
		return expression(in) && take(in, "E");
	if (take(in, "DO"))
		return expression(in) && take(in, "E") && type(in);
	if (take(in, "Dw"))
		return repeat_until(in, type, "E") && type(in);
	if (take(in, "Dv_") || take(in, "Dv"))
		return dimension(in) && type(in);
	if (take(in, "DF"))
		return number(in) && is_among(*in->at, "_xb") && advance(in, 1);
	if (take_pair(in, 'D', "BU"))
		return dimension(in);
	if (take_pair(in, 'D', "kK"))
		return name(in);
	return take_pair(in, 'D', "acdefhinsu");
}

static bool type(struct reader *in)
{
	take_all(in, "rVKPROCG");
	if (take(in, "u"))
		return simple_id(in);
	if (islower((unsigned char)*in->at))
		return advance(in, 1);
	if (*in->at == 'U' && isdigit((unsigned char)in->at[1]))
		return advance(in, 1) && simple_id(in) && type(in);
	if (take(in, "F"))
		return repeat_until(in, function_type_part, "E");
	if (take(in, "A"))
		return dimension(in) && type(in);
	if (take(in, "M"))
		return type(in) /* the class */ && take_all(in, "rVK") && type(in);
	if (*in->at == 'T' && !take_pair(in, 'T', "sue"))
		return template_parameter(in) && any_arguments(in);
	return *in->at == 'D' ? extended_type(in) : name(in);
}

static bool parameter_declaration(struct reader *in)
{
	if (take(in, "Tk"))
		return name(in);
	if (take(in, "Tn"))
		return type(in);
	if (take(in, "Tt"))
		return repeat_until(in, template_argument, "E");
	return take(in, "Tp") ? parameter_declaration(in) : take(in, "Ty");
}

static bool literal(struct reader *in)
{
	if (take(in, "L_Z"))
		return encoding(in) && take(in, "E");
	return take(in, "L") && type(in) && take_all(in, "0123456789abcdefn_") && take(in, "E");
}

/* Declarations and constraints stand among the arguments. */
static bool template_argument(struct reader *in)
{
	if (take(in, "X"))
		return expression(in) && take(in, "E");
	if (take(in, "J") || take(in, "I"))
		return repeat_until(in, template_argument, "E");
	if (take(in, "Q"))
		return expression(in);
	if (*in->at == 'L')
		return literal(in);
	return is_at_declaration(in) ? parameter_declaration(in) : type(in);
}

static bool unresolved_name(struct reader *in)
{
	if (take(in, "dn"))
		return type(in);
	take(in, "on");
	return unqualified_name(in) && any_arguments(in);
}

static bool unresolved_scope(struct reader *in)
{
	in->met_scope |= is_at_digit(in);
	return is_at_digit(in) && !in->has_old_scopes ? repeat_until(in, nested_part, "E") :
							type(in);
}

static bool requirement(struct reader *in)
{
	if (take(in, "X"))
		return expression(in) && take_all(in, "N") && (!take(in, "R") || name(in));
	return take(in, "T") ? type(in) : take(in, "Q") && expression(in);
}

/* By its letter in the table below. */
static bool operand(struct reader *in, char kind)
{
	switch (kind) {
	case 'e':
		return expression(in);
	case 't':
		return type(in);
	case 'n':
		return unresolved_name(in);
	case 'o':
		return operator_name(in);
	case 's':
		return unresolved_scope(in);
	case 'E':
		return repeat_until(in, expression, "E");
	case 'A':
		return repeat_until(in, template_argument, "E");
	case 'R':
		return repeat_until(in, requirement, "E");
	case 'T':
		return repeat_until(in, type, "_");
	case 'P': /* the placement of a new */
		return repeat_until(in, expression, "_");
	case 'I': /* its initializer */
		return take(in, "E") ||
		       (take(in, "pi") ? repeat_until(in, expression, "E") : expression(in));
	case 'C': /* what a conversion takes */
		return take(in, "_") ? repeat_until(in, expression, "E") : expression(in);
	default: /* offsets */
		return take_all(in, "0123456789n_p") && take(in, "E");
	}
}

/* Any operator that is not here has two operands. */
static const char *operands_of(const char *code)
{
	static const struct {
		const char *codes, *operands;
	} forms[] = {
		{ "ps ng ad de co nt aw pp mm te sz az nx sp tw sZ dl da gs", "e" },
		{ "ti st at", "t" },
		{ "dc sc cc rc", "te" },
		{ "qu dX", "eee" },
		{ "cl cp il", "E" },
		{ "tl", "tE" },
		{ "cv", "tC" },
		{ "nw na", "PtI" },
		{ "sr", "sn" },
		{ "di", "ne" },
		{ "fl fr", "oe" },
		{ "fL fR", "oee" },
		{ "sP", "A" },
		{ "so mc", "te#" },
		{ "rq", "R" },
		{ "rQ", "TR" },
		{ "tr", "" },
	};

	for (size_t i = 0; i < COUNT_OF(forms); i++) {
		if (memmem(forms[i].codes, strlen(forms[i].codes), code, 2))
			return forms[i].operands;
	}
	return "ee";
}

static bool function_parameter(struct reader *in)
{
	return take(in, "T") || (take_all(in, "rVK") && index_number(in));
}

static bool expression(struct reader *in)
{
	const char *code = in->at;

	if (*code == 'L')
		return literal(in);
	if (*code == 'T')
		return template_parameter(in) && any_arguments(in);
	if (is_at_digit(in) || text_starts_with(code, "on") || text_starts_with(code, "dn"))
		return unresolved_name(in);
	if (take(in, "u"))
		return source_name(in) && operand(in, 'A');
	if (take(in, "fp"))
		return function_parameter(in);
	if (text_starts_with(code, "fL") && isdigit((unsigned char)code[2]))
		return advance(in, 2) && number(in) && take(in, "p") && function_parameter(in);
	if (take(in, "pp_") || take(in, "mm_"))
		return expression(in);
	bool is_valid =
		islower((unsigned char)*code) && isalpha((unsigned char)code[1]) && advance(in, 2);

	for (const char *kind = is_valid ? operands_of(code) : ""; is_valid && *kind; kind++)
		is_valid = operand(in, *kind);
	return is_valid;
}

static bool encoding(struct reader *in)
{
	return name(in) && (*in->at == 'E' || leave_out(in, parameters, "v"));
}

/* NOLINTEND(misc-no-recursion) */

static bool call_offset(struct reader *in)
{
	return (take(in, "h") || (take(in, "v") && index_number(in))) && index_number(in);
}

static bool construction_base(struct reader *in)
{
	return index_number(in) && type(in);
}

/* Only the whole symbol tells which way a scope was written. */
static bool parameters_if_in_doubt(struct reader *in)
{
	return !in->met_scope || (parameters(in) && *in->at != 'E');
}

static bool whole_symbol(struct reader *in)
{
	if (take(in, "TC"))
		return type(in) && leave_out(in, construction_base, "0_i");
	if (take_pair(in, 'T', "VTIS"))
		return type(in);
	if (take_pair(in, 'T', "HW") || take_pair(in, 'G', "VR"))
		return name(in);
	for (int offsets = take(in, "Tc") ? 2 : take(in, "T"); offsets; offsets--) {
		if (!call_offset(in))
			return false;
	}
	if (take(in, "GT") && !take(in, "t") && !take(in, "n"))
		return false;
	return name(in) && leave_out(in, parameters_if_in_doubt, "v");
}

char *bare_mangled_name(const char *symbol)
{
	for (int has_old_scopes = 0; has_old_scopes <= 1; has_old_scopes++) {
		struct reader in = { .at = symbol, .has_old_scopes = has_old_scopes };

		if (take(&in, "_Z") && whole_symbol(&in)) {
			VEC_PUSH(&in.kept, '\0');
			return in.kept.items;
		}
		VEC_FREE(&in.kept);
	}
	return NULL;
}
