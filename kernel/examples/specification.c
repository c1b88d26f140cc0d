/* The two examples of the event system's specification. */

#include <xinu.h>

static void foo(topic16 topic, uint32 data) { printf("- foo() is called with %u and %u\n", topic, data); }

static void bar(topic16 topic, uint32 data) { printf("- bar() is called with %u and %u\n", topic, data); }

static void foo_hex(topic16 topic, uint32 data) {
    printf("- foo() is called with 0x%04X and 0x%02X\n", topic, data);
}

static void bar_hex(topic16 topic, uint32 data) {
    printf("- bar() is called with 0x%04X and 0x%02X\n", topic, data);
}

/* Stays alive, since a process's subscriptions end with it. */
static process subscriber(topic16 topic, void (*handler)(topic16, uint32)) {
    subscribe(topic, handler);
    return receive();
}

static process publisher(topic16 topic, uint32 data) { return publish(topic, data); }

/* Each process outranks main, so it has done its part when this returns. */
static pid32 start(const char *name, const char *action, void *body, topic16 topic, size_t argument) {
    printf("Process %s %s\n", name, action);
    pid32 pid = create(body, 4096, 30, name, 2, topic, argument);
    resume(pid);
    return pid;
}

static void part_one(void) {
    printf("Part one\n");
    pid32 a = start("A", "subscribes to topic 10 with foo()", subscriber, 10, (size_t)foo);
    start("B", "publishes 77 to topic 10", publisher, 10, 77);
    pid32 c = start("C", "subscribes to topic 10 with bar()", subscriber, 10, (size_t)bar);
    start("B", "publishes 42 to topic 10", publisher, 10, 42);
    start("D", "publishes 17 to topic 7", publisher, 7, 17);
    kill(a);
    kill(c);
}

static void part_two(void) {
    printf("Part two\n");
    pid32 a = start("A", "subscribes to 0x013F with foo()", subscriber, 0x013F, (size_t)foo_hex);
    pid32 b = start("B", "subscribes to 0x023F with bar()", subscriber, 0x023F, (size_t)bar_hex);
    start("C", "publishes 0xFF to 0x013F", publisher, 0x013F, 0xFF);
    start("D", "publishes 0x7E to 0x003F", publisher, 0x003F, 0x7E);
    start("C", "publishes 0x00 to 0x113F", publisher, 0x113F, 0x00);
    kill(a);
    kill(b);
}

process main(void) {
    part_one();
    part_two();
    return OK;
}
