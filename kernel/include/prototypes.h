/* The system calls. */
#pragma once

#include <kernel.h>

syscall subscribe(topic16 topic, void (*handler)(topic16, uint32));
syscall unsubscribe(topic16 topic);
syscall publish(topic16 topic, uint32 data);

extern pid32 currpid;
extern uint32 clktime; /* seconds since boot */

/* Takes up to 16 arguments for the function, each an integer or a pointer. */
pid32 create(void *function, uint32 stack, pri16 priority, const char *name, uint32 nargs, ...);
syscall kill(pid32 pid);
pri16 resume(pid32 pid);
syscall suspend(pid32 pid);
pid32 getpid(void);
syscall getprio(pid32 pid);
pri16 chprio(pid32 pid, pri16 priority);
#define isbadpid(pid) (getprio(pid) == SYSERR)
syscall yield(void);
syscall sleep(int32 seconds);
syscall sleepms(int32 milliseconds);
status resched_cntl(int32 request);
intmask disable(void);
void restore(intmask mask);
void panic(const char *message) __attribute__((noreturn));

syscall send(pid32 pid, umsg32 message);
umsg32 receive(void);
umsg32 recvclr(void);
umsg32 recvtime(int32 milliseconds);

sid32 semcreate(int32 count);
syscall semdelete(sid32 semaphore);
syscall semreset(sid32 semaphore, int32 count);
syscall semcount(sid32 semaphore);
syscall wait(sid32 semaphore);
syscall signal(sid32 semaphore);
syscall signaln(sid32 semaphore, int32 count);

char *getmem(uint32 size);
syscall freemem(void *block, uint32 size);

syscall getc(did32 device);
syscall putc(did32 device, char character);
/* Stops after a newline. Returns the number of bytes, or EOF. */
syscall read(did32 device, char *buffer, uint32 size);
syscall write(did32 device, const char *buffer, uint32 size);
syscall kgetc(void);
syscall kputc(byte character);
