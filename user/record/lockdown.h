/* Kernel lockdown, as BPF meets it. */
#pragma once

#include <stdbool.h>

/*
 * Whether lockdown=confidentiality keeps BPF from reading kernel memory, which every recording
 * needs. It asks the verifier, as containers seldom see /sys/kernel/security/lockdown.
 */
bool lockdown_forbids_tracing(void);
