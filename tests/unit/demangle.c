#include "unit.h"

#include "base/memory.h"
#include "symbols/demangle.h"

static void check(const char *symbol, const char *expected, enum language expected_language)
{
	enum language language;
	SCOPED(memory) char *name = demangle_symbol(symbol, &language);
	assert_string_equal(name, expected);
	assert_int_equal(language, expected_language);
}

TEST(plain_symbols_lose_only_known_suffixes)
{
	static const char *const cases[][2] = {
		{ "", "" },
		{ "fill.isra.0.cold", "fill" },
		{ "fill.constprop.12", "fill" },
		{ "nested.3", "nested" },
		{ "solve._omp_fn.0", "solve" },
		{ "fopen@@GLIBC_2.2.5", "fopen" },
		{ "runtime.partition", "runtime.partition" },
		{ "_Zebra", "_Zebra" },
		{ "_Reset", "_Reset" },
		{ "__SOME_MOD_NAME", "__SOME_MOD_NAME" },
	};
	for (size_t i = 0; i < LENGTH(cases); i++)
		check(cases[i][0], cases[i][1], LANGUAGE_UNKNOWN);
}

TEST(cxx_names_have_no_arguments)
{
	static const char *const cases[][2] = {
		{ "_ZN5forms6scalarEv.cold", "forms::scalar" },
		{ "_ZN4shop5twiceIiEET_S1_", "shop::twice<int>" },
		{ "_ZNK4shop4Cart5labelB5cxx11Ev", "shop::Cart::label" },
		{ "_ZNK4shop4CartclEi", "shop::Cart::operator()" },
		{ "_Znam", "operator new[]" },
		{ "_ZN12_GLOBAL__N_14fillEi", "(anonymous namespace)::fill" },
		{ "_ZZNK1A1fEiENKUlPcE_clES0_", "A::f::{lambda#1}::operator()" },
		{ "_ZZNK1AclEiENKUlvE_clEv", "A::operator()::{lambda#1}::operator()" },
		{ "_ZNKSt8functionIFviEEclEi", "std::function<void (int)>::operator()" },
		{ "_ZThn8_N1A1fEi", "non-virtual thunk to A::f" },
	};
	for (size_t i = 0; i < LENGTH(cases); i++)
		check(cases[i][0], cases[i][1], LANGUAGE_CXX);
}

TEST(both_rust_schemes_read_alike)
{
	check("_ZN7bindgen7Builder8generate17h0123456789abcdefE.llvm.42", "bindgen::Builder::generate",
	      LANGUAGE_RUST);
	check("_RNvMCs1234_7bindgenNtB2_7Builder8generate", "bindgen::Builder::generate", LANGUAGE_RUST);
	check("_ZN1a35f$LT$fn$LP$$RP$$u20$.$GT$$u20$T$GT$17h0123456789abcdefE", "a::f<fn() -> T>",
	      LANGUAGE_RUST);
	check("_RINvCs1234_4prog7generichEB2_", "prog::generic", LANGUAGE_RUST);
	check("_ZN36_$LT$a..part..B$u20$as$u20$c..Tr$GT$1f17h0123456789abcdefE", "<a::part::B as c::Tr>::f",
	      LANGUAGE_RUST);
}

TEST(fortran_procedures_name_their_module)
{
	check("__solver_MOD_step.part.0", "solver::step", LANGUAGE_FORTRAN);
}

TEST(a_name_that_doubles_at_each_step_is_cut)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	char symbol[1024] = "_Z1fI1AIiiE";
	for (size_t i = 1; digits[i]; i++)
		snprintf(symbol + strlen(symbol), 32, "S0_IS%c_S%c_E", digits[i], digits[i]);
	snprintf(symbol + strlen(symbol), 32, "Evv");
	enum language language;
	SCOPED(memory) char *name = demangle_symbol(symbol, &language);
	assert_in_range(strlen(name), 10000, 17000);
	assert_string_equal(name + strlen(name) - 3, "...");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(plain_symbols_lose_only_known_suffixes),
		cmocka_unit_test(cxx_names_have_no_arguments),
		cmocka_unit_test(both_rust_schemes_read_alike),
		cmocka_unit_test(fortran_procedures_name_their_module),
		cmocka_unit_test(a_name_that_doubles_at_each_step_is_cut),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
