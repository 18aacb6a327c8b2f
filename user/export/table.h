#pragma once

#include "export/output.h"

/* One CSV cell of printable text: quoted if need be, and never a formula. */
void output_csv_cell(struct output *output, const char *text);
