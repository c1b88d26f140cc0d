/* Numbers, and the end of a process. */
#pragma once

#include <kernel.h>

#define RAND_MAX 0x7FFF

int32 abs(int32 number);
int32 atoi(const char *text);
int32 rand(void);
void srand(uint32 seed);

/* Ends the calling process. XINU's takes no argument; a status is accepted and ignored. */
void exit();
