#pragma once

/* A comparison's result for two numbers. Chain them with ?: to break ties. */
#define ORDER(one, other) (((one) > (other)) - ((one) < (other)))
