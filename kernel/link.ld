/* The memory map. Everything lies low, so that a pointer survives the casts of 32-bit programs. */

ENTRY(_start)

/* As much as tools/boot gives the machine and src/arch/boot.s maps. */
MEMORY_END = 256M;

PHDRS {
    image PT_LOAD;
    note PT_NOTE;
}

SECTIONS {
    . = 1M;
    .note.Xen : { KEEP(*(.note.Xen)) } :image :note
    .text : { *(.text .text.*) } :image
    .rodata : { *(.rodata .rodata.*) }
    .data : { *(.data .data.* .got .got.*) }
    .bss : { *(.bss .bss.* COMMON) }

    kernel_heap_start = ALIGN(4K);
    stacks_start = kernel_heap_start + 48M;
    user_heap_start = stacks_start + 64M;
    user_heap_end = MEMORY_END;
    ASSERT(user_heap_start < user_heap_end, "the program's variables do not fit in memory")

    /DISCARD/ : { *(.eh_frame* .gcc_except_table* .note.* .debug_* .llvmbc .llvmcmd) }
}
