/* What the test programs share. A failed check panics, which ends QEMU with a failure. */
#pragma once

#include <xinu.h>

#define TEXT(token) #token
#define WHERE(line) __FILE__ ":" TEXT(line) ": "
#define CHECK(condition) ((condition) ? (void)0 : panic(WHERE(__LINE__) #condition))
#define UNUSED __attribute__((unused))
#define HANDLER(name) static void name(UNUSED topic16 topic, UNUSED uint32 data)

#define LOW 10
#define HIGH 30
#define EVENT_QUEUE 1024

/* What has happened so far, as words. */
static char trace[1024];

static inline void note(const char *word) {
    intmask mask = disable();
    sprintf(trace + strlen(trace), *trace ? " %s" : "%s", word);
    restore(mask);
}

/* Checks the trace, and starts it afresh. */
#define TRACED(expected)                                          \
    do {                                                          \
        if (strcmp(trace, expected)) {                            \
            printf("traced \"%s\"\n", trace);                     \
            panic(WHERE(__LINE__) "expected \"" expected "\"");   \
        }                                                         \
        *trace = '\0';                                            \
    } while (0)

static inline pid32 start(void *body, pri16 priority, size_t first, size_t second) {
    pid32 pid = create(body, 4096, priority, "child", 2, first, second);
    CHECK(resume(pid) == priority);
    return pid;
}

static inline void await_end(pid32 pid) {
    while (getprio(pid) != SYSERR)
        sleepms(1);
}

/* Runs a case in a process of its own, so that it starts with no message and no subscription. */
#define RUN(body)                                          \
    do {                                                   \
        pid32 pid = create(body, 4096, 20, #body, 0);      \
        CHECK(resume(pid) == 20);                          \
        await_end(pid);                                    \
        TRACED("");                                        \
    } while (0)

#define PASSED() printf("passed\n")
