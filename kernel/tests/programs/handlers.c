/* What a handler may do, and what happens around one that is running. */

#include "check.h"

static sid32 gate;
static pid32 victim, broker;
static uint32 expected;

HANDLER(mark) { note("mark"); }
HANDLER(hold) { wait(gate); }
HANDLER(in_order) { CHECK(data == expected++); }

static process subscriber(topic16 topic, void (*handler)(topic16, uint32)) {
    CHECK(subscribe(topic, handler) == OK);
    return receive();
}

HANDLER(find_broker) { broker = getpid(); }

static void broker_outranks(void) {
    chprio(getpid(), 0x7FFF);
    subscribe(1, find_broker);
    publish(1, 0);
    CHECK(broker != NULLPROC && broker != getpid());
    CHECK(kill(broker) == SYSERR && suspend(broker) == SYSERR && chprio(broker, 1) == SYSERR);
}

HANDLER(block_every_way) {
    note("in");
    wait(gate);
    note(receive() == 5 ? "received" : "wrong");
    suspend(getpid());
    sleepms(2);
    note("out");
    send(data, 0);
}

static void handlers_block(void) {
    subscribe(1, block_every_way);
    subscribe(2, mark);
    publish(1, getpid());
    publish(2, 0);
    TRACED("in");
    signal(gate);
    publish(2, 0);
    send(broker, 5);
    resume(broker);
    receive();
    TRACED("received out mark mark");
}

HANDLER(relay) {
    CHECK(publish(2, 0) == OK);
    note("relayed");
}

HANDLER(move_on) {
    CHECK(unsubscribe(topic) == OK && subscribe(4, mark) == OK);
    note("moved");
}

static void handlers_call(void) {
    subscribe(1, relay);
    subscribe(2, mark);
    publish(1, 0);
    TRACED("relayed mark");

    pid32 owner = start(subscriber, HIGH, 3, (size_t)move_on);
    publish(3, 0);
    publish(3, 0);
    publish(4, 0);
    kill(owner);
    publish(4, 0);
    TRACED("moved mark");
}

static process publish_range(uint32 first, uint32 count) {
    for (uint32 data = first; data < first + count; data++)
        CHECK(publish(2, data) == OK);
    note("published");
    return OK;
}

static void full_queue(void) {
    expected = 0;
    subscribe(1, hold);
    subscribe(2, in_order);
    publish(1, 0);
    start(publish_range, HIGH, 0, EVENT_QUEUE + 1);
    pid32 doomed = start(publish_range, HIGH, 0xDEAD, 1);
    start(publish_range, HIGH, EVENT_QUEUE + 1, 1);
    CHECK(publish(3, 0) == OK);
    kill(doomed);
    TRACED("");
    signal(gate);
    TRACED("published published");
    CHECK(expected == EVENT_QUEUE + 2);
}

static uint32 accepted;

HANDLER(flood) {
    while (publish(2, accepted) == OK)
        accepted++;
}

static void handler_refused(void) {
    expected = 0;
    subscribe(1, flood);
    subscribe(2, in_order);
    publish(1, 0);
    CHECK(accepted == 2 * EVENT_QUEUE && expected == accepted);
}

HANDLER(kill_victim) {
    CHECK(kill(victim) == OK);
    note("killed");
}

HANDLER(outlive_owner) {
    wait(gate);
    CHECK(subscribe(2, mark) == SYSERR);
    note("outlived");
}

static void kill_in_dispatch(void) {
    /* A later subscriber to the same event. */
    subscribe(1, kill_victim);
    victim = start(subscriber, HIGH, 1, (size_t)mark);
    pid32 survivor = start(subscriber, HIGH, 1, (size_t)mark);
    publish(1, 0);
    TRACED("killed mark");

    /* The publisher, in the middle of its call. */
    subscribe(2, kill_victim);
    resume(victim = create(publish_range, 4096, HIGH, "publisher", 2, 0, 1));
    unsubscribe(2);
    unsubscribe(1);
    TRACED("killed");

    /* The handler's own subscriber, while the handler is blocked. */
    victim = start(subscriber, HIGH, 0x0101, (size_t)outlive_owner);
    publish(0x0101, 0);
    kill(victim);
    signal(gate);
    TRACED("outlived mark");
    kill(survivor);
}

process main(void) {
    gate = semcreate(0);
    RUN(broker_outranks);
    RUN(handlers_block);
    RUN(handlers_call);
    RUN(full_queue);
    RUN(handler_refused);
    RUN(kill_in_dispatch);
    return PASSED();
}
