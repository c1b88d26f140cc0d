/* Prints an empty line, and then more than a pipe holds. */

#include <xinu.h>

process main(void) { return printf("\n%79999s\n", ""); }
