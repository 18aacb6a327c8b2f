#pragma once

/* Defines `const char name[]` as the text of a file in export/web. */
#define EMBED_WEB_FILE(name, file)                                                                 \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"user/export/web/" file "\"\n"          \
		".byte 0\n.popsection");                                                           \
	extern const char name[] __attribute__((visibility("hidden")))
