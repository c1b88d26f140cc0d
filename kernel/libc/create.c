/* Gathers the arguments of create, since stable Rust cannot define a variadic function. */

#include <stdarg.h>
#include <xinu.h>

#define MAX_ARGUMENTS 16

pid32 xinu_create(void *function, uint32 stack, pri16 priority, const char *name,
                  const uint64 words[MAX_ARGUMENTS]);

pid32 create(void *function, uint32 stack, pri16 priority, const char *name, uint32 nargs, ...) {
    if (nargs > MAX_ARGUMENTS)
        return SYSERR;
    uint64 words[MAX_ARGUMENTS] = {0};
    va_list arguments;
    va_start(arguments, nargs);
    for (uint32 i = 0; i < nargs; i++)
        words[i] = va_arg(arguments, uint64);
    va_end(arguments);
    return xinu_create(function, stack, priority, name, words);
}
