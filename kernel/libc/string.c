/* Memory and strings. Compiled Rust calls the first six too. */

#include "library.h"

/* The compiler would turn a loop here into a call to the function itself. */
REPLACEABLE void *memcpy(void *to, const void *from, size_t size) {
    void *cursor = to;
    size_t words = size / 8, bytes = size % 8;
    __asm__ volatile("rep movsq" : "+D"(cursor), "+S"(from), "+c"(words) : : "memory");
    __asm__ volatile("rep movsb" : "+D"(cursor), "+S"(from), "+c"(bytes) : : "memory");
    return to;
}

REPLACEABLE void *memset(void *to, int value, size_t size) {
    void *cursor = to;
    __asm__ volatile("rep stosb" : "+D"(cursor), "+c"(size) : "a"(value) : "memory");
    return to;
}

REPLACEABLE void *memmove(void *to, const void *from, size_t size) {
    if ((size_t)to - (size_t)from >= size)
        return memcpy(to, from, size);
    while (size--)
        ((volatile byte *)to)[size] = ((const byte *)from)[size];
    return to;
}

REPLACEABLE int memcmp(const void *left, const void *right, size_t size) {
    for (const byte *l = left, *r = right; size--; l++, r++)
        if (*l != *r)
            return *l - *r;
    return 0;
}

REPLACEABLE int bcmp(const void *left, const void *right, size_t size) { return memcmp(left, right, size); }

REPLACEABLE size_t strlen(const char *text) { return strnlen(text, (size_t)-1); }

REPLACEABLE size_t strnlen(const char *text, size_t limit) {
    size_t length = 0;
    while (length < limit && text[length])
        length++;
    return length;
}

REPLACEABLE int strcmp(const char *left, const char *right) { return strncmp(left, right, (size_t)-1); }

REPLACEABLE int strncmp(const char *left, const char *right, size_t limit) {
    size_t length = strnlen(left, limit);
    return memcmp(left, right, length < limit ? length + 1 : limit);
}

REPLACEABLE char *strcpy(char *to, const char *from) { return memcpy(to, from, strlen(from) + 1); }

REPLACEABLE char *strncpy(char *to, const char *from, size_t size) {
    size_t length = strnlen(from, size);
    memset(to + length, 0, size - length);
    return memcpy(to, from, length);
}

REPLACEABLE char *strncat(char *to, const char *from, size_t limit) {
    size_t length = strnlen(from, limit);
    char *end = memcpy(to + strlen(to), from, length);
    end[length] = '\0';
    return to;
}

REPLACEABLE char *strchr(const char *text, int character) {
    for (; *text != (char)character; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

REPLACEABLE char *strrchr(const char *text, int character) {
    for (size_t at = strlen(text) + 1; at--;)
        if (text[at] == (char)character)
            return (char *)text + at;
    return NULL;
}

REPLACEABLE char *strstr(const char *text, const char *part) {
    for (size_t length = strlen(part); strncmp(text, part, length); text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

REPLACEABLE void bzero(void *to, size_t size) { memset(to, 0, size); }
