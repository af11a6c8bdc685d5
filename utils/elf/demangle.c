/*
 * libiberty parses. The simple form of a C++ name is read off the tree of its bare name, and that
 * of a Rust name is cut from its text.
 */
#include "utils/elf/demangle.h"

#include <libiberty/demangle.h>
#include <stdio.h>

#include "utils/base/text.h"
#include "utils/elf/bare_name.h"

/* libiberty takes stack in proportion to a name's length. Its own limit refuses real names. */
#define LONGEST_SYMBOL (16 * KIB)
#define OPTIONS (DMGL_ANSI | DMGL_NO_RECURSE_LIMIT)
#define STATIC_INITIALIZER "_GLOBAL__sub_I_"

static void append(const char *text, size_t length, void *to)
{
	VEC_APPEND((char_vec *)to, text, length);
}

static char *finish(char_vec *text)
{
	VEC_PUSH(text, '\0');
	return text->items;
}

static bool add_scope(char_vec *name, const char *text, size_t length)
{
	if (name->count)
		append("::", 2, name);
	append(text, length, name);
	return true;
}

static bool add_word(char_vec *name, const char *word)
{
	return add_scope(name, word, strlen(word));
}

static bool add_identifier(char_vec *name, const char *text, size_t length)
{
	static const char anonymous[] = "(anonymous namespace)";

	if (length == strlen(anonymous) && !memcmp(text, anonymous, length))
		return add_word(name, "_GLOBAL__N_1");
	return add_scope(name, text, length);
}

/* One of the mangling's abbreviations, which libiberty spells in two ways. */
static bool add_standard_name(char_vec *name, const char *text, size_t length)
{
	static const struct {
		const char *prefix;
		const char *shown;
	} spellings[] = {
		{ "std::string", "std::basic_string<>" },
		{ "std::basic_string<", "std::basic_string<>" },
		{ "std::istream", "std::basic_istream" },
		{ "std::basic_istream", "std::basic_istream" },
		{ "std::ostream", "std::basic_ostream" },
		{ "std::basic_ostream", "std::basic_ostream" },
		{ "std::iostream", "std::basic_iostream" },
		{ "std::basic_iostream", "std::basic_iostream" },
	};

	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		if (text_starts_with(text, spellings[i].prefix))
			return add_word(name, spellings[i].shown);
	}
	return add_scope(name, text, length);
}

/* Constructors and destructors repeat the scope before them. */
static bool add_structor(char_vec *name, const char *prefix)
{
	size_t end = name->count;
	size_t start = end;

	while (start && name->items[start - 1] != ':')
		start--;
	add_word(name, prefix);
	VEC_RESERVE(name, name->count + end - start);
	append(name->items + start, end - start, name);
	return end > start;
}

/* What goes before the name of the class or variable that such data belongs to; else NULL. */
static const char *data_prefix(enum demangle_component_type type)
{
	switch (type) {
	case DEMANGLE_COMPONENT_VTABLE:
		return "__vtable__";
	case DEMANGLE_COMPONENT_VTT:
		return "__VTT__";
	case DEMANGLE_COMPONENT_CONSTRUCTION_VTABLE:
		return "__construction_vtable__";
	case DEMANGLE_COMPONENT_TYPEINFO:
		return "__typeinfo__";
	case DEMANGLE_COMPONENT_TYPEINFO_NAME:
		return "__typeinfo_name__";
	case DEMANGLE_COMPONENT_GUARD:
		return "__guard_variable__";
	case DEMANGLE_COMPONENT_REFTEMP:
		return "__ref_temp__";
	default:
		return NULL;
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by LONGEST_SYMBOL */
static bool add_component(char_vec *name, struct demangle_component *node)
{
	if (!node)
		return false;
	struct demangle_component *left = node->u.s_binary.left;
	struct demangle_component *right = node->u.s_binary.right;
	char lambda[sizeof("$_-2147483648")];

	switch (node->type) {
	case DEMANGLE_COMPONENT_NAME:
		return add_identifier(name, node->u.s_name.s, (size_t)node->u.s_name.len);
	case DEMANGLE_COMPONENT_SUB_STD:
		return add_standard_name(name, node->u.s_string.string,
					 (size_t)node->u.s_string.len);
	case DEMANGLE_COMPONENT_QUAL_NAME:
	case DEMANGLE_COMPONENT_LOCAL_NAME:
	case DEMANGLE_COMPONENT_TAGGED_NAME:
		return add_component(name, left) && add_component(name, right);
	case DEMANGLE_COMPONENT_TYPED_NAME:
	case DEMANGLE_COMPONENT_TEMPLATE:
	case DEMANGLE_COMPONENT_CLONE:
	case DEMANGLE_COMPONENT_THUNK:
	case DEMANGLE_COMPONENT_VIRTUAL_THUNK:
	case DEMANGLE_COMPONENT_COVARIANT_THUNK:
	case DEMANGLE_COMPONENT_TRANSACTION_CLONE:
	case DEMANGLE_COMPONENT_NONTRANSACTION_CLONE:
	case DEMANGLE_COMPONENT_RESTRICT_THIS:
	case DEMANGLE_COMPONENT_VOLATILE_THIS:
	case DEMANGLE_COMPONENT_CONST_THIS:
	case DEMANGLE_COMPONENT_REFERENCE_THIS:
	case DEMANGLE_COMPONENT_RVALUE_REFERENCE_THIS:
		return add_component(name, left);
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
		return add_component(name, node->u.s_unary_num.sub);
	case DEMANGLE_COMPONENT_TLS_INIT:
		return add_word(name, "TLS_init") && add_component(name, left);
	case DEMANGLE_COMPONENT_TLS_WRAPPER:
		return add_word(name, "TLS_wrap") && add_component(name, left);
	case DEMANGLE_COMPONENT_CTOR:
		return add_structor(name, "");
	case DEMANGLE_COMPONENT_DTOR:
		return add_structor(name, "~");
	case DEMANGLE_COMPONENT_OPERATOR:
		return add_word(name, "") &&
		       cplus_demangle_print_callback(OPTIONS, node, append, name);
	case DEMANGLE_COMPONENT_CAST:
	case DEMANGLE_COMPONENT_CONVERSION:
		return add_word(name, "operator(cast)");
	case DEMANGLE_COMPONENT_UNARY:
		return add_word(name, "operator\"\"");
	case DEMANGLE_COMPONENT_LAMBDA:
		snprintf(lambda, sizeof(lambda), "$_%d", node->u.s_unary_num.num);
		return add_word(name, lambda);
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
		return true;
	default:
		return false;
	}
}

static struct demangle_component *owner_of_data(const struct demangle_component *node)
{
	return node->type == DEMANGLE_COMPONENT_CONSTRUCTION_VTABLE ? node->u.s_binary.right :
								      node->u.s_binary.left;
}

static char *simple_cxx(const char *symbol)
{
	/* This entry of libiberty also leaves unset the state by which it reads expressions. */
	AUTO_FREE char *bare = bare_mangled_name(symbol);
	void *tree_memory = NULL;
	struct demangle_component *tree =
		bare ? cplus_demangle_v3_components(bare, OPTIONS, &tree_memory) : NULL;
	char_vec name = { 0 };
	const char *prefix = tree ? data_prefix(tree->type) : NULL;
	bool parsed = add_component(&name, prefix ? owner_of_data(tree) : tree) && name.count;

	if (tree)
		free(tree_memory);
	AUTO_FREE char *text = finish(&name);

	return !parsed ? NULL : prefix ? format_string("%s%s", prefix, text) : TAKE(text);
}

/* The '>' that closes the bracket which `text` is inside, or the end of the text. */
static const char *closing_bracket(const char *text)
{
	for (size_t depth = 1; *text; text++) {
		depth += *text == '<';
		depth -= *text == '>' && text[-1] != '-';
		if (!depth)
			break;
	}
	return text;
}

/* Drops generic arguments and "as Trait". The older mangling puts '_' before punctuation. */
static char *simple_rust(const char *full, bool is_legacy)
{
	char_vec text = { 0 };

	for (const char *at = full; *at;) {
		bool starts_scope =
			at == full || (at[-1] == ':' && at != full + 1 && at[-2] == ':');

		if (!is_legacy && text_starts_with(at, "::<") &&
		    !text_starts_with(at, "::<impl ")) {
			at = closing_bracket(at + 3);
			at += *at != '\0';
		} else if (text_starts_with(at, " as ")) {
			at = closing_bracket(at + 1);
		} else {
			if (is_legacy && starts_scope && (*at == '<' || *at == '{'))
				VEC_PUSH(&text, '_');
			VEC_PUSH(&text, *at++);
		}
	}
	return finish(&text);
}

/* NULL if it cannot be done. */
static char *try_demangle(const char *symbol, enum demangle_mode mode)
{
	bool is_cxx = text_starts_with(symbol, "_Z");

	if (!(is_cxx || text_starts_with(symbol, "_R")) || strlen(symbol) > LONGEST_SYMBOL)
		return NULL;
	/* Rust first, since its older names are valid C++ too. */
	AUTO_FREE char *rust = rust_demangle(symbol, mode == DEMANGLE_FULL ? DMGL_VERBOSE : 0);

	if (rust)
		return mode == DEMANGLE_FULL ? TAKE(rust) : simple_rust(rust, is_cxx);
	if (!is_cxx)
		return NULL;
	if (mode == DEMANGLE_FULL)
		return cplus_demangle_v3(symbol, OPTIONS | DMGL_PARAMS);
	return simple_cxx(symbol);
}

char *demangle(const char *symbol, enum demangle_mode mode)
{
	if (mode == DEMANGLE_NO)
		return copy_string(symbol);
	if (mode == DEMANGLE_SIMPLE && text_starts_with(symbol, STATIC_INITIALIZER)) {
		AUTO_FREE char *subject = try_demangle(symbol + strlen(STATIC_INITIALIZER), mode);

		return subject ? format_string(STATIC_INITIALIZER "%s", subject) :
				 copy_string(symbol);
	}
	char *name = try_demangle(symbol, mode);

	return name ? name : copy_string(symbol);
}

bool demangle_mode_from_name(const char *name, enum demangle_mode *out)
{
	static const struct {
		const char *name;
		enum demangle_mode mode;
	} words[] = {
		{ "simple", DEMANGLE_SIMPLE }, { "yes", DEMANGLE_SIMPLE }, { "y", DEMANGLE_SIMPLE },
		{ "true", DEMANGLE_SIMPLE },   { "on", DEMANGLE_SIMPLE },  { "1", DEMANGLE_SIMPLE },
		{ "full", DEMANGLE_FULL },     { "no", DEMANGLE_NO },	   { "n", DEMANGLE_NO },
		{ "false", DEMANGLE_NO },      { "off", DEMANGLE_NO },	   { "0", DEMANGLE_NO },
	};

	for (size_t i = 0; i < COUNT_OF(words); i++) {
		if (!strcmp(name, words[i].name)) {
			*out = words[i].mode;
			return true;
		}
	}
	return false;
}
