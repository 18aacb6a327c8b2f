/* Finds a process's allocators, and keeps probes on them. */
#pragma once

#include "record/source.h"

struct bpf_program;

struct heap_sites *heap_sites_create(struct recording *recording,
				     const struct bpf_program *program);
void heap_sites_destroy(struct heap_sites *sites);

bool heap_sites_update(struct heap_sites *sites, struct image *image, GError **error);
void heap_sites_image_ended(struct heap_sites *sites, struct image *image);
/* Whether any process has had a malloc to probe. */
bool heap_sites_found_malloc(const struct heap_sites *sites);
