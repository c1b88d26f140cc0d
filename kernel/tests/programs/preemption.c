/* Busy loops that never call the kernel share the processor, with their SSE and x87 registers, rounding
 * mode and red zone intact. */

#include "check.h"

#define SPINNERS 3
#define SWITCHES 400
#define STEPS 20000

static int32 last, switches;

/* A leaf, so its variables lie in the red zone. Every sum is exact. */
static bool8 sums_are_right(int32 id) {
    double sse = 0, step = id + 0.5;
    long double x87 = 0, long_step = id + 0.25L;
    for (int32 i = 0; i < STEPS; i++) {
        sse = sse + step * 2 - step;
        x87 = x87 + long_step * 2 - long_step;
    }
    return sse == step * STEPS && x87 == long_step * STEPS;
}

static process spinner(int32 id) {
    uint32 rounding = id << 13;
    __builtin_ia32_ldmxcsr(0x1F80 | rounding);
    while (switches < SWITCHES) {
        CHECK(sums_are_right(id));
        CHECK((__builtin_ia32_stmxcsr() & 3 << 13) == rounding);
        switches += last != id;
        last = id;
    }
    return OK;
}

static void floating_point(void) {
    pid32 pids[SPINNERS];
    for (int32 i = 0; i < SPINNERS; i++)
        pids[i] = start(spinner, LOW, i + 1, 0);
    while (switches < SWITCHES) {
        sleepms(7);
        CHECK(sums_are_right(9) && (__builtin_ia32_stmxcsr() & 3 << 13) == 0);
    }
    for (int32 i = 0; i < SPINNERS; i++)
        await_end(pids[i]);
}

static bool8 has_woken;

static process sleeper(void) {
    sleepms(20);
    return has_woken = TRUE;
}

static void masking(void) {
    intmask outer = disable();
    start(sleeper, HIGH, 0, 0);
    restore(disable());
    for (uint64 end = __builtin_ia32_rdtsc() + 200000000; __builtin_ia32_rdtsc() < end;)
        CHECK(!has_woken);
    restore(outer);
    while (!has_woken)
        continue;
}

process main(void) {
    RUN(floating_point);
    RUN(masking);
    return PASSED();
}
