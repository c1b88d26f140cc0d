/* Processes, priorities and time. */

#include "check.h"

static process say(const char *word) {
    note(word);
    return OK;
}

static void priorities(void) {
    pid32 pid = create(say, 4096, HIGH, "high", 1, "high");
    TRACED("");
    CHECK(getprio(pid) == HIGH && suspend(pid) == SYSERR);
    CHECK(resume(pid) == HIGH);
    TRACED("high");
    CHECK(receive() == (umsg32)pid && resume(pid) == SYSERR && kill(pid) == SYSERR);

    pid = start(say, LOW, (size_t) "low", 0);
    CHECK(resume(pid) == SYSERR && yield() == OK && suspend(pid) == LOW);
    sleepms(3);
    resume(pid);
    TRACED("");
    CHECK(chprio(pid, HIGH) == LOW);
    TRACED("low");
}

static void bad_calls(void) {
    CHECK(create(say, 4096, 0, "zero", 0) == SYSERR && create(say, 4096, -5, "negative", 0) == SYSERR);
    CHECK(create(NULL, 4096, 20, "null", 0) == SYSERR && create(say, 0xFFFFFFFF, 20, "huge", 0) == SYSERR);
    CHECK(create(say, 4096, 20, "many", 17) == SYSERR);
    CHECK(kill(NULLPROC) == SYSERR && kill(-1) == SYSERR && kill(NPROC) == SYSERR);
    CHECK(suspend(NULLPROC) == SYSERR && resume(SYSERR) == SYSERR && chprio(getpid(), 0) == SYSERR);
    CHECK(sleep(-1) == SYSERR && sleepms(-1) == SYSERR && sleepms(0) == OK);
    CHECK(resched_cntl(DEFER_STOP) == SYSERR && resched_cntl(3) == SYSERR);
}

static process many(int32 a, int16 b, char c, int32 d, int32 e, int32 f, const char *g, int32 h) {
    CHECK(a == -1 && b == 2 && c == 'c' && d == 4 && e == 5 && f == 6 && h == -8);
    note(g);
    exit();
    return say("after exit");
}

static void arguments(void) {
    resume(create(many, 0, HIGH, "a name that is far too long", 8, -1, 2, 'c', 4, 5, 6, "seventh", -8));
    TRACED("seventh");
}

static void deferring(void) {
    resched_cntl(DEFER_START);
    resched_cntl(DEFER_START);
    start(say, HIGH, (size_t) "second", 0);
    start(say, HIGH + 1, (size_t) "first", 0);
    resched_cntl(DEFER_STOP);
    TRACED("");
    resched_cntl(DEFER_STOP);
    TRACED("first second");
}

static process nap(int32 milliseconds, const char *word) {
    sleepms(milliseconds);
    return say(word);
}

static void sleeping(void) {
    start(nap, HIGH, 600, (size_t) "late");
    start(nap, HIGH, 100, (size_t) "early");
    kill(start(nap, HIGH, 300, (size_t) "killed"));
    uint32 before = clktime;
    CHECK(sleep(1) == OK && clktime > before);
    TRACED("early late");
}

static void full_table(void) {
    /* Many times over, so that a stack that is not given back would show. */
    for (int32 round = 0; round < 20; round++) {
        pid32 pids[NPROC];
        int32 count = 0;
        while ((pids[count] = create(say, INITSTK, HIGH, "filler", 0)) != SYSERR)
            count++;
        CHECK(count == NPROC - 4); /* null, broker, main and this one */
        while (count--)
            CHECK(kill(pids[count]) == OK);
    }
    for (int32 i = 0; i < 500; i++)
        CHECK(resume(create(getpid, 1 << 20, HIGH, "brief", 0)) == HIGH);
}

process main(void) {
    CHECK(getprio(getpid()) == 20 && currpid == getpid());
    RUN(priorities);
    RUN(bad_calls);
    RUN(arguments);
    RUN(deferring);
    RUN(sleeping);
    RUN(full_table);
    return PASSED();
}
