/* The printf family: c s d i u o x X b p, with the flags - 0 + # and space, a width, a precision, and l, ll, z or h. */

#include <stdarg.h>

#include "library.h"

/* A buffer, or the console if there is none. */
struct sink {
    char *buffer;
    int32 written;
};

struct layout {
    bool8 is_left, is_zero_filled, is_long, shows_base;
    const char *plus; /* what stands where a negative number has its sign */
    int32 width;
    int32 precision; /* negative if not given */
};

static void put(struct sink *sink, char character) {
    if (sink->buffer)
        sink->buffer[sink->written] = character;
    else
        putc(CONSOLE, character);
    sink->written++;
}

static void repeat(struct sink *sink, char character, int32 count) {
    while (count-- > 0)
        put(sink, character);
}

/* Writes a prefix, leading zeros and a text, padded to the width. */
static void put_field(struct sink *sink, struct layout layout, const char *prefix, int32 zeros,
                      const char *text, int32 length) {
    int32 padding = layout.width - (int32)strlen(prefix) - zeros - length;
    if (!layout.is_left && !layout.is_zero_filled)
        repeat(sink, ' ', padding);
    while (*prefix)
        put(sink, *prefix++);
    if (!layout.is_left && layout.is_zero_filled)
        repeat(sink, '0', padding);
    repeat(sink, '0', zeros);
    while (length--)
        put(sink, *text++);
    if (layout.is_left)
        repeat(sink, ' ', padding);
}

static void put_number(struct sink *sink, struct layout layout, const char *prefix, uint64 number,
                       char conversion) {
    const char *alphabet = conversion == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    uint32 base = conversion == 'b' ? 2 : conversion == 'o' ? 8 : conversion == 'u' ? 10 : 16;
    char digits[64];
    int32 length = 0;
    do
        digits[sizeof digits - ++length] = alphabet[number % base];
    while (number /= base);
    int32 zeros = layout.precision > length ? layout.precision - length : 0;
    put_field(sink, layout, prefix, zeros, digits + sizeof digits - length, length);
}

static int32 read_count(const char **format, va_list *arguments) {
    if (**format == '*') {
        ++*format;
        return va_arg(*arguments, int32);
    }
    int32 count = 0;
    while (**format >= '0' && **format <= '9')
        count = count * 10 + (*(*format)++ - '0');
    return count;
}

static struct layout read_layout(const char **format, va_list *arguments) {
    struct layout layout = {.precision = -1, .plus = ""};
    for (;; ++*format) {
        if (**format == '-')
            layout.is_left = TRUE;
        else if (**format == '0')
            layout.is_zero_filled = TRUE;
        else if (**format == '#')
            layout.shows_base = TRUE;
        else if (**format == '+')
            layout.plus = "+";
        else if (**format == ' ')
            layout.plus = *layout.plus ? layout.plus : " ";
        else
            break;
    }
    layout.width = read_count(format, arguments);
    if (layout.width < 0) {
        layout.is_left = TRUE;
        layout.width = -layout.width;
    }
    if (**format == '.') {
        ++*format;
        layout.precision = read_count(format, arguments);
    }
    for (; **format == 'l' || **format == 'z' || **format == 'h'; ++*format)
        layout.is_long = **format != 'h';
    return layout;
}

static void convert(struct sink *sink, struct layout layout, char conversion, va_list *arguments) {
    switch (conversion) {
    case 'c': {
        char character = va_arg(*arguments, int32);
        put_field(sink, layout, "", 0, &character, 1);
        break;
    }
    case 's': {
        const char *text = va_arg(*arguments, const char *);
        text = text ? text : "(null)";
        put_field(sink, layout, "", 0, text, strnlen(text, layout.precision));
        break;
    }
    case 'd':
    case 'i': {
        int64 number = layout.is_long ? va_arg(*arguments, int64) : va_arg(*arguments, int32);
        uint64 magnitude = number < 0 ? -(uint64)number : (uint64)number;
        put_number(sink, layout, number < 0 ? "-" : layout.plus, magnitude, 'u');
        break;
    }
    case 'u':
    case 'o':
    case 'x':
    case 'X':
    case 'b': {
        uint64 number = layout.is_long ? va_arg(*arguments, uint64) : va_arg(*arguments, uint32);
        char base[] = {'0', conversion == 'o' ? '\0' : conversion, '\0'};
        bool8 shows_base = layout.shows_base && number && conversion != 'u';
        put_number(sink, layout, shows_base ? base : "", number, conversion);
        break;
    }
    case 'p':
        put_number(sink, layout, "0x", (size_t)va_arg(*arguments, void *), 'x');
        break;
    default:
        put(sink, '%');
        if (conversion != '%')
            put(sink, conversion);
    }
}

/* No other process's output can come in the middle. */
static int32 print(char *buffer, const char *format, va_list *arguments) {
    struct sink sink = {buffer, 0};
    intmask mask = disable();
    while (*format) {
        char character = *format++;
        if (character != '%') {
            put(&sink, character);
            continue;
        }
        struct layout layout = read_layout(&format, arguments);
        if (*format)
            convert(&sink, layout, *format++, arguments);
    }
    restore(mask);
    if (buffer)
        buffer[sink.written] = '\0';
    return sink.written;
}

/* Prints the variadic arguments that follow `format`, and yields the number of characters. */
#define PRINT(buffer, format)                              \
    ({                                                     \
        va_list arguments;                                 \
        va_start(arguments, format);                       \
        int32 written = print(buffer, format, &arguments); \
        va_end(arguments);                                 \
        written;                                           \
    })

REPLACEABLE syscall kprintf(const char *format, ...) {
    PRINT(NULL, format);
    return OK;
}

REPLACEABLE int32 printf(const char *format, ...) { return PRINT(NULL, format); }

REPLACEABLE int32 fprintf(did32 device, const char *format, ...) {
    return device == CONSOLE ? PRINT(NULL, format) : SYSERR;
}

REPLACEABLE int32 sprintf(char *buffer, const char *format, ...) { return PRINT(buffer, format); }
