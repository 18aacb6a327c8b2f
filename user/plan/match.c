#include "plan/match.h"

#include "binary/go_table.h"

/* What a pattern has found so far. */
struct seeker {
	const struct pattern *pattern;
	char *needle;	    /* a word that any matching mangled name holds, or NULL */
	GPtrArray *modules; /* those that it was sought in */
	GHashTable *found;  /* by module: a GPtrArray of symbols */
	bool matched;
};

struct matcher {
	GPtrArray *patterns;
	GArray *seekers;
	bool kept_any, excluded_any;
};

/* Words that demangling writes, but that a mangled name only abbreviates. */
static const char abbreviated[] =
	"std operator allocator basic_string basic_istream basic_ostream basic_iostream "
	"char_traits anonymous namespace unsigned signed const volatile void bool short int long "
	"float double wchar_t closure shim lambda non-virtual thunk to TLS wrapper init function "
	"for impl as";

static char *needle_of(const struct pattern *pattern)
{
	g_autofree char *plain = name_without_decoration(pattern->name);
	if (strstr(plain, "operator") || (pattern->is_glob && strchr(pattern->name, '[')))
		return NULL;
	const char *end = plain + strlen(plain);
	while (end > plain && !is_word_character(end[-1]))
		end--;
	const char *start = end;
	while (start > plain && is_word_character(start[-1]))
		start--;
	g_autofree char *word = g_strndup(start, end - start);
	return strstr(abbreviated, word) || g_ascii_isdigit(*word) ? NULL : g_steal_pointer(&word);
}

static void clear_seeker(void *data)
{
	struct seeker *seeker = data;
	g_free(seeker->needle);
	g_ptr_array_unref(seeker->modules);
	g_hash_table_unref(seeker->found);
}

struct matcher *matcher_create(GPtrArray *patterns)
{
	struct matcher *matcher = g_new0(struct matcher, 1);
	matcher->patterns = g_ptr_array_ref(patterns);
	matcher->seekers = g_array_new(false, false, sizeof(struct seeker));
	g_array_set_clear_func(matcher->seekers, clear_seeker);
	for (size_t i = 0; i < patterns->len; i++) {
		const struct pattern *pattern = patterns->pdata[i];
		if (pattern->is_python)
			continue;
		struct seeker seeker = {
			.pattern = pattern,
			.needle = needle_of(pattern),
			.modules = g_ptr_array_new(),
			.found = g_hash_table_new_full(NULL, NULL, NULL,
						       (GDestroyNotify)g_ptr_array_unref),
		};
		g_array_append_val(matcher->seekers, seeker);
	}
	return matcher;
}

void matcher_destroy(struct matcher *matcher)
{
	g_array_unref(matcher->seekers);
	g_ptr_array_unref(matcher->patterns);
	g_free(matcher);
}

uint64_t pattern_address(const struct pattern *pattern)
{
	guint64 address = 0;
	if (!g_ascii_strncasecmp(pattern->name, "0x", 2))
		g_ascii_string_to_unsigned(pattern->name + 2, 16, 1, G_MAXUINT64, &address, NULL);
	return address;
}

static bool names_module(const struct pattern *pattern, const struct module *module)
{
	const char *soname = binary_soname(module->binary);
	return pattern_matches_object(pattern, binary_path(module->binary)) ||
	       (soname && pattern_matches_object(pattern, soname));
}

static bool is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* Demangling every name of every library would take longer than all the rest. */
static bool symbol_matches(const struct seeker *seeker, struct binary *binary,
			   const struct symbol *symbol)
{
	const struct pattern *pattern = seeker->pattern;
	if (seeker->needle && !strstr(symbol->name, seeker->needle))
		return false;
	const char *name = binary_source_name(binary, symbol);
	if (pattern_matches_name(pattern, name))
		return true;
	/* A glob such as '*foo*' is meant for the source's names, not for their encoding. */
	return name != symbol->name && (!pattern->is_glob || is_mangled(pattern->name)) &&
	       pattern_matches_name(pattern, symbol->name);
}

static GPtrArray *symbols_found(struct seeker *seeker, struct module *module)
{
	GPtrArray *found = g_hash_table_lookup(seeker->found, module);
	if (found)
		return found;
	found = g_ptr_array_new();
	g_hash_table_insert(seeker->found, module, found);
	g_ptr_array_add(seeker->modules, module);
	size_t count;
	const struct symbol *symbols = binary_symbols(module->binary, &count);
	for (size_t i = 0; i < count; i++)
		if (symbol_matches(seeker, module->binary, &symbols[i]) &&
		    !(symbols[i].flags & SYMBOL_COLD) && !strstr(symbols[i].name, "$plt"))
			g_ptr_array_add(found, (void *)&symbols[i]);
	return found;
}

struct collection {
	struct process *process;
	GArray *matches;
	struct id_map *indexes; /* for each module, by address: 1 + the index in matches */
	bool undecided;
};

static void collect(struct collection *collection, size_t object, const struct pattern *pattern,
		    struct match match)
{
	match.module = collection->process->modules[object];
	match.roles = pattern->roles;
	match.alias = pattern->alias;
	match.named_in_full = !pattern->is_glob;
	uint32_t *index = id_map_slot(&collection->indexes[object], match.address);
	if (!*index) {
		*index = g_array_append_val(collection->matches, match)->len;
		return;
	}
	struct match *old = &g_array_index(collection->matches, struct match, *index - 1);
	match.roles |= old->roles;
	match.alias = old->alias ?: match.alias;
	if (match.named_in_full > old->named_in_full ||
	    (match.named_in_full == old->named_in_full && match.is_ifunc > old->is_ifunc))
		*old = match;
	old->roles = match.roles;
	old->alias = match.alias;
}

static void collect_ifunc(struct collection *collection, size_t object,
			  const struct pattern *pattern, const struct symbol *symbol,
			  struct match match)
{
	struct module *module = collection->process->modules[object];
	g_autoptr(GPtrArray) choices = g_ptr_array_new();
	if (!process_resolve_ifunc(collection->process, module, symbol->address, symbol->name,
				   choices))
		collection->undecided |= !module_is_runtime(module);
	match.is_ifunc = true;
	for (size_t i = 0; i < choices->len; i++) {
		match.address = ((const struct routine *)choices->pdata[i])->address;
		collect(collection, object, pattern, match);
	}
	if (!choices->len) {
		match.refusal = "it is an IFUNC whose implementation is not in this object";
		collect(collection, object, pattern, match);
	}
}

/* Go gives one name to a function and to the wrapper that adapts another ABI to it. */
static bool is_go_wrapper(struct binary *binary, const struct symbol *symbol)
{
	struct symbol wrapped;
	return symbol->flags & SYMBOL_GO &&
	       go_table_is_wrapper(go_table_of(binary), symbol->address) &&
	       go_table_find(go_table_of(binary), symbol->name, &wrapped) &&
	       !go_table_is_wrapper(go_table_of(binary), wrapped.address);
}

/* An IFUNC's row goes by its resolver's address, and must count none of the resolver's calls. */
static bool resolves_found_ifunc(const GPtrArray *found, size_t index)
{
	const struct symbol *const *symbols = (const struct symbol *const *)found->pdata;
	uint64_t address = symbols[index]->address;
	while (index && symbols[index - 1]->address == address)
		index--;
	for (; index < found->len && symbols[index]->address == address; index++)
		if (symbols[index]->flags & SYMBOL_IFUNC)
			return true;
	return false;
}

static bool seek_in(struct collection *collection, struct seeker *seeker, size_t object)
{
	struct module *module = collection->process->modules[object];
	const struct pattern *pattern = seeker->pattern;
	const GPtrArray *found = symbols_found(seeker, module);
	uint64_t address = pattern_address(pattern);
	struct extent extent;
	if (address && module_extent_at(module, address, &extent) &&
	    extent.code.address == address &&
	    !(extent.symbol && extent.symbol->flags & SYMBOL_COLD)) {
		collect(collection, object, pattern,
			(struct match){ .address = address, .described_at = address });
		return true;
	}
	for (size_t i = 0; i < found->len; i++) {
		const struct symbol *symbol = found->pdata[i];
		struct match match = { .address = symbol->address,
				       .described_at = symbol->address,
				       .name = binary_source_name(module->binary, symbol) };
		if (symbol->flags & SYMBOL_IFUNC)
			collect_ifunc(collection, object, pattern, symbol, match);
		else if (!resolves_found_ifunc(found, i) && !is_go_wrapper(module->binary, symbol))
			collect(collection, object, pattern, match);
	}
	return found->len;
}

static void seek(struct collection *collection, struct seeker *seeker)
{
	const struct pattern *pattern = seeker->pattern;
	const struct process *process = collection->process;
	for (size_t i = 0; i < process->view->count; i++) {
		if (!names_module(pattern, process->modules[i]))
			continue;
		/* What is left out is left out of whichever objects have something to trace. */
		if (pattern->roles & ROLE_EXCLUDE && !collection->indexes[i].count)
			continue;
		bool found = seek_in(collection, seeker, i);
		seeker->matched |= found;
		if (!i && !pattern->object && !(pattern->roles & ROLE_EXCLUDE) &&
		    (pattern_address(pattern) || (found && pattern->is_glob)))
			break;
	}
}

GArray *matcher_find(struct matcher *matcher, struct process *process, bool *undecided)
{
	g_autofree struct id_map *indexes = g_new0(struct id_map, process->view->count);
	GArray *matches = g_array_new(false, false, sizeof(struct match));
	struct collection collection = { process, matches, indexes };
	for (uint32_t role = 0; role <= ROLE_EXCLUDE; role += ROLE_EXCLUDE) {
		for (size_t i = 0; i < matcher->seekers->len; i++) {
			struct seeker *seeker = &g_array_index(matcher->seekers, struct seeker, i);
			if ((seeker->pattern->roles & ROLE_EXCLUDE) == role)
				seek(&collection, seeker);
		}
	}
	for (size_t i = 0; i < process->view->count; i++)
		id_map_clear(&indexes[i]);

	size_t kept = 0;
	for (size_t i = 0; i < matches->len; i++) {
		struct match match = g_array_index(matches, struct match, i);
		if (match.roles & ROLE_EXCLUDE && !(match.roles & (ROLE_WITHIN | ROLE_LINES))) {
			matcher->excluded_any |= match.roles & ROLE_TRACE;
			continue;
		}
		match.roles &= ~ROLE_EXCLUDE;
		g_array_index(matches, struct match, kept++) = match;
	}
	matcher->kept_any |= kept > 0;
	*undecided = collection.undecided;
	return g_array_set_size(matches, kept);
}

bool matcher_check(struct matcher *matcher, bool final, GError **error)
{
	bool waiting = false;
	for (size_t i = 0; i < matcher->seekers->len; i++) {
		const struct seeker *seeker = &g_array_index(matcher->seekers, struct seeker, i);
		if (seeker->matched || seeker->pattern->roles & ROLE_EXCLUDE)
			continue;
		if (final || !seeker->pattern->object || seeker->modules->len)
			return fail_unmatched(seeker->pattern, seeker->modules, error);
		waiting = true;
	}
	return waiting || matcher->kept_any || !matcher->excluded_any ||
	       fail(error, "-x leaves out every function that -f names");
}
