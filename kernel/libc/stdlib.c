/* Numbers, and the end of a process. */

#include "library.h"

static uint32 random_state = 1;

REPLACEABLE int32 abs(int32 number) { return number < 0 ? -number : number; }

REPLACEABLE int32 atoi(const char *text) {
    while (*text == ' ' || *text == '\t')
        text++;
    bool8 is_negative = *text == '-';
    if (is_negative || *text == '+')
        text++;
    uint32 number = 0;
    while (*text >= '0' && *text <= '9')
        number = number * 10 + (*text++ - '0');
    return is_negative ? -number : number;
}

REPLACEABLE int32 rand(void) {
    random_state = random_state * 1103515245 + 12345;
    return random_state >> 16 & RAND_MAX;
}

REPLACEABLE void srand(uint32 seed) { random_state = seed; }

REPLACEABLE void exit(void) {
    kill(getpid());
    panic("a handler cannot exit");
}
