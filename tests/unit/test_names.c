#include "unit.h"

#include "binary/binary.h"
#include "binary/names.h"

#include <string.h>

static void names_are_as_the_source_spells_them(void **state)
{
	static const struct {
		const char *mangled, *source;
		uint32_t flags;
	} cases[] = {
		{ "parse", "parse" },
		{ "cold", "cold" },
		{ "parse.cold", "parse", SYMBOL_COLD },
		{ "parse.cold.3", "parse", SYMBOL_COLD },
		{ "parse.part.0", "parse", SYMBOL_PART },
		{ "parse.constprop.0.isra.0.cold", "parse", SYMBOL_CLONE | SYMBOL_COLD },
		{ "parse.llvm.123456789", "parse", SYMBOL_CLONE },
		{ "parse.lto_priv.1", "parse", SYMBOL_CLONE },
		{ "parse.ifunc", "parse" },
		{ "main._omp_fn", "main._omp_fn" },
		{ "_ZN2ns4Type6methodEPKci.isra.0", "ns::Type::method(char const*, int)",
		  SYMBOL_CLONE },
		{ "_Z3addIiET_S0_S0_", "add<int>(int, int)" },
		{ "_Z4nameB5cxx11v", "name()" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_ZN3app28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.77",
		  "app::{{closure}}", SYMBOL_CLONE },
		{ "_RNvNtCs1234_3app6server5serve", "app::server::serve" },
		{ "_Znot_mangled", "_Znot_mangled" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = name_in_source(cases[i].mangled);
		assert_string_equal(name, cases[i].source);
		assert_int_equal(name_flags(cases[i].mangled), cases[i].flags);
	}
}

static void a_stem_keeps_what_tells_static_functions_apart(void **state)
{
	assert_int_equal(name_stem_length("f.isra.0.cold"), strlen("f"));
	assert_int_equal(name_stem_length("f.lto_priv.2.cold"), strlen("f.lto_priv.2"));
}

/* Each parameter is a pair of the one before it. */
static void a_name_that_doubles_at_each_step_is_left_mangled(void **state)
{
	g_autoptr(GString) mangled = g_string_new("_Z1f1pIiiE");
	for (const char *last = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *last; last++)
		g_string_append_printf(mangled, "S_IS%c_S%c_E", *last, *last);
	g_autofree char *name = name_in_source(mangled->str);
	assert_string_equal(name, mangled->str);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_as_the_source_spells_them),
		cmocka_unit_test(a_stem_keeps_what_tells_static_functions_apart),
		cmocka_unit_test(a_name_that_doubles_at_each_step_is_left_mangled),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
