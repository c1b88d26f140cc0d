/* XINU's types and constants. */
#pragma once

typedef unsigned char byte;
typedef unsigned char uint8;
typedef short int16;
typedef unsigned short uint16;
typedef int int32;
typedef unsigned int uint32;
typedef long long int64;
typedef unsigned long long uint64;
typedef __SIZE_TYPE__ size_t;

typedef uint16 topic16; /* group << 8 | topic; group 0 is every group */

typedef byte bool8;
typedef int16 pri16;
typedef int32 did32;
typedef int32 pid32;
typedef int32 sid32;
typedef uint32 intmask;
typedef uint32 umsg32;

typedef int32 devcall;
typedef int32 process;
typedef int32 shellcmd;
typedef int32 status;
typedef int32 syscall;

#define local static

#define FALSE 0
#define TRUE 1
#ifndef NULL
#define NULL 0
#endif
#define NULLCH '\0'
#define NULLSTR ""

#define OK 1
#define SYSERR (-1)
#define EOF (-2)
#define TIMEOUT (-3)

#define NPROC 100
#define NSEM 100
#define NULLPROC 0
#define PNMLEN 16
#define INITPRIO 20
#define INITSTK 65536
#define MINSTK 400
#define QUANTUM 2

#define DEFER_START 1
#define DEFER_STOP 2

#define CONSOLE 0
