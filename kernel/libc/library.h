/* What the library's files share. */
#pragma once

#include <xinu.h>

/* Marks a function that a program may define for itself. */
#define REPLACEABLE __attribute__((weak))
