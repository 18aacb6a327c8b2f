#include "binary/names.h"

#include "binary/binary.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

/* A short mangled name can refer to its own parts so often that it expands without limit. */
#define LONGEST_NAME (16 << 10)

static const struct suffix {
	const char *word;
	uint32_t flags;
	bool is_copy; /* of the symbol without it; the others keep static names apart */
} suffixes[] = {
	{ "cold", SYMBOL_COLD, true },
	{ "part", SYMBOL_PART, true },
	{ "constprop", SYMBOL_CLONE, true },
	{ "isra", SYMBOL_CLONE, true },
	{ "clone", SYMBOL_CLONE, true },
	{ "specialized", SYMBOL_CLONE, true },
	{ "localalias", SYMBOL_CLONE, true },
	{ "argprom", SYMBOL_CLONE, true },
	{ "argelim", SYMBOL_CLONE, true },
	{ "lto_priv", SYMBOL_CLONE, false },
	{ "llvm", SYMBOL_CLONE, false },
	{ "__uniq", SYMBOL_CLONE, false },
	{ "ifunc", 0, false }, /* clang's name for a function with target_clones */
};

/* dot points at a '.' of a name. */
static const struct suffix *suffix_at(const char *dot)
{
	static const struct suffix number = { "", SYMBOL_CLONE, false };
	size_t length = strcspn(dot + 1, ".");
	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
		if (strlen(suffixes[i].word) == length &&
		    !memcmp(dot + 1, suffixes[i].word, length))
			return &suffixes[i];
	return length && strspn(dot + 1, "0123456789") == length ? &number : NULL;
}

/* The start of the run of suffixes that ends the name. Rust's names have dots of their own. */
static const char *suffixes_of(const char *name)
{
	const char *start = name + strlen(name);
	for (const char *dot;
	     (dot = memrchr(name, '.', (size_t)(start - name))) && dot > name && suffix_at(dot);)
		start = dot;
	return start;
}

uint32_t name_flags(const char *mangled)
{
	uint32_t flags = 0;
	for (const char *dot = suffixes_of(mangled); *dot; dot = strchrnul(dot + 1, '.')) {
		const struct suffix *suffix = suffix_at(dot);
		/* A number after another suffix only counts its copies. */
		if (suffix && (*suffix->word || !flags))
			flags |= suffix->flags;
	}
	return flags;
}

size_t name_stem_length(const char *mangled)
{
	const char *dot = suffixes_of(mangled);
	for (const struct suffix *suffix; *dot && (suffix = suffix_at(dot)) && !suffix->is_copy;)
		dot = strchrnul(dot + 1, '.');
	return (size_t)(dot - mangled);
}

struct demangled {
	GString *text;
	jmp_buf too_long;
};

static void append(const char *text, size_t length, void *self)
{
	struct demangled *demangled = self;
	if (demangled->text->len + length > LONGEST_NAME)
		longjmp(demangled->too_long, 1);
	g_string_append_len(demangled->text, text, (gssize)length);
}

/* Rust goes first: its legacy names are valid C++ ones too. */
static bool demangle(const char *name, GString *text)
{
	struct demangled demangled = { text };
	if (setjmp(demangled.too_long))
		return false;
	if (rust_demangle_callback(name, 0, append, &demangled))
		return true;
	g_string_truncate(text, 0);
	return cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, append,
					  &demangled);
}

char *name_in_source(const char *mangled)
{
	g_autofree char *bare = g_strndup(mangled, (size_t)(suffixes_of(mangled) - mangled));
	if (!g_str_has_prefix(bare, "_Z") && !g_str_has_prefix(bare, "_R"))
		return g_steal_pointer(&bare);
	g_autoptr(GString) text = g_string_new(NULL);
	if (!demangle(bare, text))
		return g_steal_pointer(&bare);
	g_string_replace(text, "[abi:cxx11]", "", 0);
	return g_strdup(text->str);
}
