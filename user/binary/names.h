/* What the spelling of a symbol's name says. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* SYMBOL_COLD, SYMBOL_CLONE and SYMBOL_PART, by the suffixes that a compiler added. */
uint32_t name_flags(const char *mangled);
/* How much of the name is that of the symbol of which this one is a clone or a part. */
size_t name_stem_length(const char *mangled);
/* Demangled, without suffixes or Rust hash. Free with g_free. */
char *name_in_source(const char *mangled);
