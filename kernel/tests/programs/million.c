/* A million events from publishers that compete, through a queue that often fills, while other
 * subscribers come and are killed. */

#include "check.h"

#define PUBLISHERS 4
#define EACH 250000

static uint32 next[PUBLISHERS], total, changes, last;
static sid32 done;

HANDLER(in_order) {
    uint32 publisher = (topic >> 8) - 1;
    CHECK(data == next[publisher]++);
    changes += publisher != last;
    last = publisher;
    if (++total % 5000 == 0)
        sleepms(5);
    if (total == PUBLISHERS * EACH)
        signal(done);
}

static process publisher(uint32 group) {
    for (uint32 data = 0; data < EACH; data++)
        CHECK(publish(group << 8 | 1, data) == OK);
    return OK;
}

static bool8 is_alive;
static uint32 overheard;

HANDLER(overhear) {
    CHECK(is_alive);
    overheard++;
}

static process visitor(void) {
    is_alive = TRUE;
    CHECK(subscribe(0x0101, overhear) == OK);
    return receive();
}

process main(void) {
    done = semcreate(0);
    subscribe(0x0001, in_order);
    for (uint32 group = 1; group <= PUBLISHERS; group++)
        start(publisher, LOW, group, 0);
    while (semcount(done) == 0) {
        pid32 pid = start(visitor, HIGH, 0, 0);
        sleepms(2);
        CHECK(kill(pid) == OK);
        is_alive = FALSE;
        sleepms(2);
    }
    for (int32 i = 0; i < PUBLISHERS; i++)
        CHECK(next[i] == EACH);
    CHECK(changes > 100 && overheard > 0);
    return PASSED();
}
