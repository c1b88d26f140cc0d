/* Semaphores and messages. */

#include "check.h"

static process waiter(sid32 semaphore, const char *word) {
    CHECK(wait(semaphore) == OK);
    note(word);
    return OK;
}

static void semaphores(void) {
    sid32 semaphore = semcreate(1);
    CHECK(wait(semaphore) == OK && semcount(semaphore) == 0);
    start(waiter, HIGH, semaphore, (size_t) "first");
    pid32 doomed = start(waiter, HIGH, semaphore, (size_t) "killed");
    start(waiter, HIGH + 1, semaphore, (size_t) "second");
    start(waiter, HIGH, semaphore, (size_t) "released");
    CHECK(semcount(semaphore) == -4 && suspend(doomed) == SYSERR);
    CHECK(kill(doomed) == OK && semcount(semaphore) == -3);
    signal(semaphore);
    signal(semaphore);
    TRACED("first second");
    CHECK(semreset(semaphore, 2) == OK && semcount(semaphore) == 2);
    TRACED("released");

    semreset(semaphore, 0);
    start(waiter, HIGH, semaphore, (size_t) "deleted");
    CHECK(semdelete(semaphore) == OK);
    TRACED("deleted");
    CHECK(wait(semaphore) == SYSERR && signal(semaphore) == SYSERR && semdelete(semaphore) == SYSERR);
    CHECK(semcreate(-1) == SYSERR && wait(-1) == SYSERR && signal(NSEM) == SYSERR);

    int32 count = 0;
    while (semcreate(0) != SYSERR)
        count++;
    CHECK(count == NSEM);
}

static process sender(pid32 pid) { return send(pid, 7); }

static void messages(void) {
    CHECK(recvclr() == OK && recvtime(2) == (umsg32)TIMEOUT && recvtime(-1) == (umsg32)SYSERR);
    CHECK(send(getpid(), 5) == OK && send(getpid(), 6) == SYSERR && receive() == 5);
    CHECK(send(getpid(), 6) == OK && recvclr() == 6 && send(NPROC - 1, 0) == SYSERR);

    pid32 child = start(sender, LOW, getpid(), 0);
    CHECK(recvtime(1000000) == 7);
    CHECK(receive() == (umsg32)child);
}

process main(void) {
    RUN(semaphores);
    RUN(messages);
    return PASSED();
}
