/* The heap, formatting and strings. */

#include <ctype.h>

#include "check.h"

#define MEBIBYTE (1 << 20)

static void heap(void) {
    CHECK(getmem(0) == (char *)SYSERR && getmem(0xFFFFFFFF) == (char *)SYSERR);
    char *first = getmem(10), *second = getmem(10);
    CHECK(second >= first + 10 && (size_t)second % 16 == 0);
    CHECK(freemem(first, 10) == OK && freemem(first, 10) == SYSERR && freemem(trace, 16) == SYSERR);
    CHECK(freemem(second, 10) == OK);

    uint32 count = 0;
    for (char *block; (block = getmem(MEBIBYTE)) != (char *)SYSERR; count++)
        block[0] = block[MEBIBYTE - 1] = 1;
    CHECK(count > 128 && resume(create(getpid, 4096, HIGH, "still room", 0)) == HIGH);
    CHECK(freemem(first, count * MEBIBYTE) == OK && getmem(count * MEBIBYTE) == first);
}

static void formatting(void) {
    sprintf(trace, "%c %s %d %u %o %x %X %b %%", 'c', "s", -12, -1, 8, 0xAB, 0xAB, 5);
    TRACED("c s -12 4294967295 10 ab AB 101 %");
    sprintf(trace, "[%5d][%-5d][%05d][%.3d][%d][%d]", 42, 42, -42, 7, 0, -2147483647 - 1);
    TRACED("[   42][42   ][-0042][007][0][-2147483648]");
    sprintf(trace, "[%5s][%-5s][%.2s][%*.*s][%2c][%s]", "ab", "ab", "abc", 3, 1, "abc", 'c', NULL);
    TRACED("[   ab][ab   ][ab][  a][ c][(null)]");
    sprintf(trace, "%ld %llx %hd %p %q %", -5000000000, -1LL, 3, (void *)16);
    TRACED("-5000000000 ffffffffffffffff 3 0x10 %q ");
    sprintf(trace, "%+d % d %+d %#x %#06X %#o %#x [%*d] %s", 1, 2, -3, 0xAB, 0xAB, 8, 0, -3, 4, "last");
    TRACED("+1  2 -3 0xab 0X00AB 010 0 [4  ] last");
}

static void strings(void) {
    CHECK(strcmp("a", "ab") < 0 && strcmp("ab", "a") > 0 && strncmp("abc", "abd", 2) == 0);
    CHECK(atoi(" -42x") == -42 && abs(-3) == 3 && rand() != rand());
    strcpy(trace, "0123456789ab");
    memmove(trace + 1, trace, 10);
    memmove(trace, trace + 2, 9);
    TRACED("12345678989b");
    strncpy(trace, "ab", 4);
    CHECK(memcmp(trace, "ab\0\0005", 5) == 0);
    TRACED("ab");
    strncat(strcpy(trace, "ab"), "abc", 2);
    CHECK(strchr(trace, 'b') == trace + 1 && strrchr(trace, 'b') == trace + 3 && !strchr(trace, 'c'));
    CHECK(strstr(trace, "ba") == trace + 1 && strstr(trace, "") == trace && !strstr(trace, "abc"));
    bzero(trace + 3, 1);
    TRACED("aba");
    CHECK(isxdigit('F') && !isxdigit('g') && ispunct('!') && isspace('\n') && toupper('a') == 'A');
}

static void waiter(sid32 semaphore) {
    wait(semaphore);
    note("released");
}

static void several_signals(void) {
    sid32 semaphore = semcreate(0);
    pid32 first = start(waiter, HIGH, semaphore, 0);
    start(waiter, HIGH, semaphore, 0);
    pid32 last = start(waiter, HIGH, semaphore, 0);
    CHECK(signaln(semaphore, -1) == SYSERR && signaln(semaphore, 2) == OK && semcount(semaphore) == -1);
    TRACED("released released");
    CHECK(isbadpid(first) && !isbadpid(last) && isbadpid(NPROC));
    CHECK(signaln(semaphore, 3) == OK && semcount(semaphore) == 2);
    TRACED("released");
}

process main(int count, char **arguments) {
    CHECK(count == 1 && strcmp(arguments[0], "main") == 0 && !arguments[1]);
    RUN(several_signals);
    RUN(heap);
    RUN(formatting);
    RUN(strings);
    return PASSED();
}
