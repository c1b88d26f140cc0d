/* Counts instructions from just before publish to the start of the handler. Needs QEMU's -icount. */

#include <xinu.h>

#define ADDRESS 0x013F
#define SAMPLES 1001
#define OTHERS 2000

static uint64 arrived;

static void handler(topic16 topic, uint32 data) {
    arrived = __builtin_ia32_rdtsc();
    (void)topic, (void)data;
}

static void measure(const char *label) {
    static uint32 sorted[SAMPLES];
    for (int32 taken = 0; taken < SAMPLES; taken++) {
        uint64 start = __builtin_ia32_rdtsc();
        publish(ADDRESS, taken);
        uint32 count = arrived - start;
        int32 at = taken;
        for (; at > 0 && sorted[at - 1] > count; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = count;
    }
    printf("publish to handler, instructions, %s: least %u, median %u, most %u\n", label, sorted[0],
           sorted[SAMPLES / 2], sorted[SAMPLES - 1]);
}

process main(void) {
    /* A check of the method: this is 1,000 instructions, and the few that read the counter. */
    uint64 start = __builtin_ia32_rdtsc();
    __asm__ volatile(".rept 1000; nop; .endr");
    printf("1000 nops count as %lu\n", __builtin_ia32_rdtsc() - start);

    subscribe(ADDRESS, handler);
    measure("alone");
    /* The measured topic in every other group comes first, as the likeliest to get in the way. */
    for (int32 other = 0; other < OTHERS; other++)
        if (subscribe((2 + other % 254) << 8 | (0x3F + other / 254), handler) != OK)
            panic("cannot subscribe");
    measure("among 2000 subscriptions");
    return OK;
}
