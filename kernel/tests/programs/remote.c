/* Prints the events that it hears, and obeys lines on the console: "ADDRESS FIRST COUNT", in decimal,
 * publishes COUNT numbers from FIRST on. It ends with its input. */

#include "check.h"

#define TEMPERATURE 0x3F
#define COUNTER 0x41

static uint32 counted;

HANDLER(house) { printf("house %04X %u\n", topic, data); }
HANDLER(office) { printf("office %04X %u\n", topic, data); }
HANDLER(anywhere) { printf("anywhere %04X %u\n", topic, data); }
HANDLER(ignore) {}

/* Slow at first, so that the event queue fills. */
HANDLER(count) {
    CHECK(data == counted++);
    if (data == 0)
        sleepms(300);
    if (counted % 10000 == 0)
        printf("counted %u\n", counted);
}

static process fill_a_place(void) {
    CHECK(subscribe(0x0100 | TEMPERATURE, ignore) == OK && subscribe(0x0040, ignore) == OK);
    return receive();
}

static bool8 read_number(uint32 *number) {
    int32 character;
    for (*number = 0; (character = getchar()) >= '0';)
        *number = *number * 10 + character - '0';
    return character != EOF;
}

process main(void) {
    /* With main these take all eight places, which shows that the link needs none. */
    pid32 others[7];
    for (int32 i = 0; i < 7; i++)
        others[i] = start(fill_a_place, HIGH, 0, 0);
    CHECK(subscribe(0x0100 | TEMPERATURE, house) == OK && subscribe(0x0040, anywhere) == OK);
    subscribe(0x0200 | TEMPERATURE, office);
    subscribe(0x0100 | COUNTER, count);
    printf("ready\n");

    for (uint32 address, first, total; read_number(&address) && read_number(&first) && read_number(&total);)
        for (uint32 i = 0; i < total; i++)
            CHECK(publish(address, first + i) == OK);
    for (int32 i = 0; i < 7; i++)
        kill(others[i]);
    return OK;
}
