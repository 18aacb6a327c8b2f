/* Any bytes, taken as an ELF file with DWARF, give consistent answers or an error. */
#include "../unit/binary_survey.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	binary_survey(data, size);
	return 0;
}
