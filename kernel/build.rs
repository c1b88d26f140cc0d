//! Compiles the part of the C library that Rust cannot express.

fn main() {
    println!("cargo::rerun-if-changed=libc");
    println!("cargo::rerun-if-changed=include");
    cc::Build::new()
        .files(["libc/console.c", "libc/create.c", "libc/stdio.c", "libc/stdlib.c", "libc/string.c"])
        .include("include")
        .flags(["-ffreestanding", "-fno-stack-protector"])
        .pic(false)
        .compile("xinu_libc");
}
