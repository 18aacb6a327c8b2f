/* Asks the planner about a process, and lists the sites that it should then have. */
#pragma once

#include "record/traced.h"

struct call_planning;

struct call_planning *call_planning_create(struct recording *recording, struct traced *traced);
void call_planning_destroy(struct call_planning *planning);

/* Fails if a pattern has matched nothing. Unless final, an object may still come. */
bool call_planning_check(struct call_planning *planning, bool final, GError **error);
/* From now on the function is traced wherever it is found. */
void call_planning_add_function(struct call_planning *planning, const struct function *function);

struct wanted_sites {
	GArray *sites;	  /* struct wanted_site */
	GPtrArray *plans; /* what they point into */
};

void wanted_sites_init(struct wanted_sites *wanted);
void wanted_sites_clear(struct wanted_sites *wanted);
typedef struct wanted_sites WantedSites;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WantedSites, wanted_sites_clear)

/* Adds the image's sites to wanted. */
void call_planning_add_image(struct call_planning *planning, struct image *image, bool deep,
			     struct wanted_sites *wanted);
/* struct binary -> struct object, for every binary that has been planned. */
GHashTable *call_planning_objects(const struct call_planning *planning);
