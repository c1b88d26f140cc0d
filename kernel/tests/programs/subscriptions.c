/* Who hears an event. */

#include "check.h"

static void note_call(const char *name, topic16 topic, uint32 data) {
    char word[32];
    sprintf(word, "%s:%04X=%u", name, topic, data);
    note(word);
}

HANDLER(foo) { note_call("foo", topic, data); }
HANDLER(bar) { note_call("bar", topic, data); }
HANDLER(mark) { note("x"); }

static process subscriber(topic16 topic, void (*handler)(topic16, uint32)) {
    CHECK(subscribe(topic, handler) == OK);
    return receive();
}

static pid32 listen(topic16 topic, void (*handler)(topic16, uint32)) {
    return start(subscriber, HIGH, topic, (size_t)handler);
}

static void bad_calls(void) {
    CHECK(subscribe(1, NULL) == SYSERR);
    CHECK(unsubscribe(1) == SYSERR);
    pid32 other = listen(0x0101, foo);
    CHECK(unsubscribe(0x0101) == SYSERR);
    CHECK(subscribe(0x0101, bar) == OK && subscribe(0x0101, NULL) == SYSERR);
    CHECK(unsubscribe(0x0001) == SYSERR && unsubscribe(0x0201) == SYSERR);
    publish(0x0101, 1);
    CHECK(unsubscribe(0x0101) == OK && unsubscribe(0x0101) == SYSERR);
    publish(0x0101, 2);
    TRACED("foo:0101=1 bar:0101=1 foo:0101=2");
    kill(other);
}

static void unheard_is_discarded(void) {
    resched_cntl(DEFER_START);
    for (int32 i = 0; i < 3 * EVENT_QUEUE; i++)
        CHECK(publish(7, i) == OK);
    subscribe(7, foo);
    resched_cntl(DEFER_STOP);
}

static void eight_an_address(void) {
    pid32 others[7];
    for (int32 i = 0; i < 7; i++)
        others[i] = listen(0x0105, mark);
    pid32 eighth = listen(0x0105, mark);
    CHECK(subscribe(0x0105, foo) == SYSERR);
    CHECK(subscribe(0x0205, foo) == OK);
    publish(0x0105, 1);
    TRACED("x x x x x x x x");

    kill(eighth);
    CHECK(subscribe(0x0105, foo) == OK);
    CHECK(subscribe(0x0105, bar) == OK);
    publish(0x0105, 2);
    TRACED("x x x x x x x bar:0105=2");
    for (int32 i = 0; i < 7; i++)
        kill(others[i]);
}

static void groups(void) {
    subscribe(0x01FF, foo);
    subscribe(0xFFFF, foo);
    subscribe(0x00FF, bar);
    publish(0x01FF, 1);
    TRACED("foo:01FF=1 bar:01FF=1");
    publish(0x07FF, 0xFFFFFFFF);
    TRACED("bar:07FF=4294967295");
    publish(0x00FF, 3);
    TRACED("bar:00FF=3 foo:00FF=3 foo:00FF=3");
    unsubscribe(0x00FF);
    publish(0x00FF, 4);
    publish(0x00FE, 5);
    TRACED("foo:00FF=4 foo:00FF=4");
}

static void subscribed_then_and_now(void) {
    subscribe(1, foo);
    subscribe(2, foo);
    subscribe(3, foo);
    pid32 other = listen(4, foo);
    resched_cntl(DEFER_START);
    for (topic16 topic = 1; topic <= 4; topic++)
        publish(topic, 0);
    TRACED("");
    unsubscribe(1);
    subscribe(2, bar);
    unsubscribe(3);
    subscribe(3, bar);
    subscribe(4, bar);
    resched_cntl(DEFER_STOP);
    TRACED("bar:0002=0 foo:0004=0");
    kill(other);
}

static void ending_unsubscribes(void) {
    pid32 returns = listen(9, foo), is_killed = listen(9, bar);
    send(returns, 0);
    publish(9, 1);
    kill(is_killed);
    publish(9, 2);
    TRACED("bar:0009=1");
}

static sid32 gate;
HANDLER(hold) { wait(gate); }

static void reused_pid(void) {
    gate = semcreate(0);
    subscribe(1, hold);
    pid32 first = listen(9, foo), second;
    publish(1, 0);
    publish(9, 1);
    kill(first);
    while ((second = create(subscriber, 4096, HIGH, "second", 2, 9, bar)) != first)
        CHECK(kill(second) == OK);
    resume(second);
    signal(gate);
    publish(9, 2);
    TRACED("bar:0009=2");
    kill(second);
}

static uint32 calls;
HANDLER(count) { calls++; }

static process subscribe_to_everything(void) {
    for (uint32 address = 0; address <= 0xFFFF; address++)
        CHECK(subscribe(address, count) == OK);
    return receive();
}

static void full_table(void) {
    pid32 pids[8];
    for (int32 i = 0; i < 8; i++)
        pids[i] = start(subscribe_to_everything, HIGH, 0, 0);
    publish(0x0042, 0);
    CHECK(calls == 8 * 256);
    for (int32 i = 0; i < 8; i++)
        kill(pids[i]);
    publish(0x0042, 0);
    CHECK(calls == 8 * 256);
}

process main(void) {
    RUN(bad_calls);
    RUN(unheard_is_discarded);
    RUN(eight_an_address);
    RUN(groups);
    RUN(subscribed_then_and_now);
    RUN(ending_unsubscribes);
    RUN(reused_pid);
    RUN(full_table);
    return PASSED();
}
