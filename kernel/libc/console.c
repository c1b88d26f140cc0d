/* Characters, lines and blocks, to and from the console. */

#include "library.h"

REPLACEABLE syscall write(did32 device, const char *buffer, uint32 size) {
    if (device != CONSOLE)
        return SYSERR;
    intmask mask = disable();
    while (size--)
        putc(device, *buffer++);
    restore(mask);
    return OK;
}

/* What `read` and `fgets` share, so that a program may replace either. */
static int32 read_line(did32 device, char *buffer, uint32 size) {
    uint32 length = 0;
    while (length < size) {
        int32 character = getc(device);
        if (character < 0)
            return length ? (int32)length : character;
        buffer[length++] = character;
        if (character == '\n')
            break;
    }
    return length;
}

REPLACEABLE syscall read(did32 device, char *buffer, uint32 size) { return read_line(device, buffer, size); }

REPLACEABLE char *fgets(char *buffer, int32 size, did32 device) {
    int32 length = size > 0 ? read_line(device, buffer, size - 1) : SYSERR;
    if (length < 0)
        return NULL;
    buffer[length] = '\0';
    return buffer;
}

REPLACEABLE int32 fputs(const char *text, did32 device) { return fprintf(device, "%s", text); }

REPLACEABLE int32 fputc(int32 character, did32 device) {
    return putc(device, character) == OK ? character : SYSERR;
}

REPLACEABLE int32 putchar(int32 character) { return fputc(character, CONSOLE); }

REPLACEABLE syscall kputc(byte character) { return putc(CONSOLE, character); }

REPLACEABLE int32 fgetc(did32 device) { return getc(device); }

REPLACEABLE int32 getchar(void) { return getc(CONSOLE); }

REPLACEABLE syscall kgetc(void) { return getc(CONSOLE); }
