/* Formatted output, and the console as a stream. */
#pragma once

#include <kernel.h>

#define stdin CONSOLE
#define stdout CONSOLE
#define stderr CONSOLE

syscall kprintf(const char *format, ...);
int32 printf(const char *format, ...);
int32 fprintf(did32 device, const char *format, ...);
int32 sprintf(char *buffer, const char *format, ...);
int32 putchar(int32 character);
int32 getchar(void);
int32 fputc(int32 character, did32 device);
int32 fputs(const char *text, did32 device);
int32 fgetc(did32 device);
char *fgets(char *buffer, int32 size, did32 device);
