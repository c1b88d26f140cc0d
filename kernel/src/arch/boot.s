/* From QEMU's PVH entry, in 32-bit mode, to `xinu_start` in long mode with SSE on. */

.set PAGE, 0x1000
.set HUGE_PAGE, 0x200000
.set MEMORY, 256 << 20
.set PRESENT_WRITABLE, 0x3
.set HUGE_UNCACHED, 0x90

/* Writes `count` page table entries from `table` on, for addresses `step` apart from `first` on. */
.macro map table, first, step, count
    mov $(\table), %edi
    mov $(\first + PRESENT_WRITABLE), %eax
    mov $(\count), %ecx
1:  mov %eax, (%edi)
    add $(\step), %eax
    add $8, %edi
    loop 1b
.endm

.pushsection .note.Xen, "a", @note
    .balign 4
    .long 4, 8, 18              /* XEN_ELFNOTE_PHYS32_ENTRY */
    .asciz "Xen"
    .quad _start
.popsection

.pushsection .text.boot, "ax"
.code32
.global _start
_start:
    cld
    /* Memory is mapped to itself, but for the first MiB, so that a null pointer faults. */
    map page_table+256*8, 256*PAGE, PAGE, MEMORY/PAGE-256
    map .Lmemory_directory, page_table, PAGE, MEMORY/HUGE_PAGE
    /* The firmware puts PCI devices in the fourth GiB. */
    map .Ldevice_directory, 0xC0000000+HUGE_UNCACHED, HUGE_PAGE, 512
    map .Lgibibytes, .Lmemory_directory, 0, 1
    map .Lgibibytes+3*8, .Ldevice_directory, 0, 1
    map .Lroot, .Lgibibytes, 0, 1
    mov $.Lroot, %eax
    mov %eax, %cr3

    mov $0x620, %eax            /* PAE, OSFXSR, OSXMMEXCPT */
    mov %eax, %cr4
    mov $0xC0000080, %ecx       /* EFER */
    rdmsr
    or $0x100, %eax             /* long mode */
    wrmsr
    mov $0x80000023, %eax       /* paging, native x87 errors, MP, protection */
    mov %eax, %cr0
    lgdt .Lgdt_pointer
    ljmp $8, $.Llong_mode

.code64
.Llong_mode:
    xor %eax, %eax
    mov %eax, %ds
    mov %eax, %es
    mov %eax, %ss
    mov $.Lstack_top, %esp
    fninit
    call xinu_start

    .balign 8
.Lgdt:
    .quad 0, 0x00AF9B000000FFFF /* 64-bit code */
.Lgdt_pointer:
    .word 15
    .long .Lgdt
.popsection

.pushsection .bss.boot, "aw", @nobits
    .balign PAGE
.Lroot: .skip PAGE
.Lgibibytes: .skip PAGE
.Lmemory_directory: .skip PAGE
.Ldevice_directory: .skip PAGE
.global page_table
page_table: .skip MEMORY/PAGE*8
    .skip 128 << 10
.Lstack_top:
.popsection
