#include "record/traced_rows.h"

void traced_row_add(struct catalog *catalog, uint32_t function, uint32_t roles, const char *alias,
		    const char *note)
{
	catalog_add_remark(catalog, (struct remark){ NULL, function, REMARK_TRACED });
	if (alias)
		catalog_add_remark(catalog, (struct remark){ alias, function, REMARK_ALIAS });
	if (note)
		catalog_add_remark(catalog, (struct remark){ note, function, REMARK_NOTE });
	if (roles & ROLE_WITHIN)
		catalog_add_remark(catalog, (struct remark){ NULL, function, REMARK_WITHIN });
	if (roles & ROLE_LINES)
		catalog_add_remark(catalog, (struct remark){ NULL, function, REMARK_LINES });
}

void traced_row_announce(struct recording *recording, uint32_t function, enum probes_change change)
{
	recording_emit(recording, (struct event){ EVENT_PROBES, change, .time = recording->time,
						  .probes = { function } });
}
