/* Which code a call reaches, as the dynamic loader decides it. */
#include "plan/process.h"

#define MOST_SELECTORS 8

static uint64_t bias_of(const struct process *process, const struct module *module)
{
	for (size_t i = 0; i < process->view->count; i++)
		if (process->modules[i] == module)
			return process->view->objects[i].bias;
	return 0;
}

/* The function of module that a slot of holder points at by now, or 0. */
static uint64_t read_slot(struct process *process, struct module *holder, uint64_t slot,
			  struct module *module)
{
	const struct process_view *view = process->view;
	uint64_t value;
	if (!view->read(view->context, slot + bias_of(process, holder), &value, sizeof value))
		return 0;
	value -= bias_of(process, module);
	return module_starts_function(module, value) ? value : 0;
}

static uint64_t chosen_implementation(struct process *process, struct module *module,
				      uint64_t resolver, const char *name)
{
	size_t count;
	uint64_t chosen = 0;
	const struct import *imports = binary_imports(module->binary, &count);
	for (size_t i = 0; i < count && !chosen; i++)
		if (imports[i].resolver == resolver)
			chosen = read_slot(process, module, imports[i].slot, module);
	const struct symbol *bound = name ? module_symbol(module, name) : NULL;
	for (size_t i = 0; bound && bound->address == resolver && i < process->view->count; i++) {
		const struct import *import = module_import(process->modules[i], name);
		const struct symbol *other;
		if (import && !chosen)
			chosen = read_slot(process, process->modules[i], import->slot, module);
		/* That importer may want an older version of the name. */
		if (chosen && (other = binary_symbol_at(module->binary, chosen)) &&
		    other->flags & SYMBOL_OLD_VERSION)
			chosen = 0;
	}
	return chosen == resolver ? 0 : chosen;
}

/* The functions whose addresses the resolver takes, by itself or in a helper that selects. */
static void add_choices(struct module *module, uint64_t resolver, GPtrArray *routines)
{
	uint64_t selectors[MOST_SELECTORS] = { resolver };
	for (size_t i = 0, count = 1; i < count && !routines->len; i++) {
		g_autoptr(Body) body = body_read(module, selectors[i]);
		if (!body)
			continue;
		FOR_EACH_STEP(step, body) {
			add_routine_named_by(body, step, routines);
			if (count < MOST_SELECTORS && !step->import && step->callee)
				selectors[count++] = step->callee;
		}
	}
}

bool process_resolve_ifunc(struct process *process, struct module *module, uint64_t resolver,
			   const char *name, GPtrArray *routines)
{
	/* These choose the vDSO, which is no file and takes no probes. */
	if (is_listed(name, "time gettimeofday __gettimeofday"))
		return true;
	uint64_t chosen =
		process->view->read ? chosen_implementation(process, module, resolver, name) : 0;
	g_autoptr(GPtrArray) choices = g_ptr_array_new();
	if (chosen)
		add_routine(choices, module, chosen);
	else
		add_choices(module, resolver, choices);
	g_ptr_array_extend(routines, choices, NULL, NULL);
	return chosen;
}

/* The order of the objects need not be the loader's, but the C library comes last in that. */
static const struct symbol *find_export(struct process *process, const char *name,
					struct module **exporter)
{
	const struct symbol *found = NULL;
	for (size_t i = 0; i < process->view->count; i++) {
		const struct symbol *symbol = module_symbol(process->modules[i], name);
		if (!symbol || !(symbol->flags & SYMBOL_EXPORTED))
			continue;
		if (!found || module_is_named(*exporter, "libc") ||
		    module_is_named(*exporter, "libstdc++")) {
			found = symbol;
			*exporter = process->modules[i];
		}
	}
	return found;
}

static bool add_bound_routine(struct process *process, struct module *caller,
			      const struct import *import, GPtrArray *routines)
{
	for (size_t i = 0; process->view->read && i < process->view->count; i++) {
		uint64_t address = read_slot(process, caller, import->slot, process->modules[i]);
		struct routine *routine = address ? routine_at(process->modules[i], address) : NULL;
		if (routine) {
			g_ptr_array_add(routines, routine);
			return true;
		}
	}
	return false;
}

static void resolve_import(struct process *process, struct module *caller,
			   const struct import *import, GPtrArray *routines)
{
	if (add_bound_routine(process, caller, import, routines))
		return;
	if (!import->name) {
		process_resolve_ifunc(process, caller, import->resolver, NULL, routines);
		return;
	}
	struct module *exporter = NULL;
	const struct symbol *symbol = find_export(process, import->name, &exporter);
	struct routine *routine;
	if (symbol && symbol->flags & SYMBOL_IFUNC)
		process_resolve_ifunc(process, exporter, symbol->address, import->name, routines);
	else if (symbol && (routine = routine_at(exporter, symbol->address)))
		g_ptr_array_add(routines, routine);
}

bool process_resolve(struct process *process, struct module *caller, const struct call *call,
		     GPtrArray *routines)
{
	size_t before = routines->len;
	struct routine *routine;
	if (call->import)
		resolve_import(process, caller, call->import, routines);
	else if ((routine = routine_at(caller, call->address)))
		g_ptr_array_add(routines, routine);
	return routines->len > before;
}
