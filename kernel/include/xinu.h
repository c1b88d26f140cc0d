/* Everything that a XINU program needs. */
#pragma once

#include <kernel.h>
#include <prototypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
