//! How `kernel/run` starts and ends: input, exit codes, faults, and mistakes.

use std::{env, fs, os::unix::fs::symlink, process::Command};

use xinu_tests::{Running, path, run};

fn boot(source: &str, input: &[&str]) -> (i32, String) {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("my main.c");
    fs::write(&file, source).unwrap();
    let mut kernel = Running::start(run(&[file.to_str().unwrap()]));
    input.iter().for_each(|line| kernel.type_line(line));
    kernel.finish()
}

#[track_caller]
fn assert_fails((code, output): (i32, String), expected: &str) {
    assert!(code == 1 && output.contains(expected), "exit {code}:\n{output}");
}

/// Runs `body` in a process called "worker", whose pid is 3.
fn boot_worker(body: &str) -> (i32, String) {
    let main = r#"process main(void) { resume(create(worker, 4096, 20, "worker", 0)); }"#;
    boot(&format!("#include <xinu.h>\nvoid worker(void) {{ {body} }}\n{main}"), &[])
}

#[test]
fn a_fault_names_the_process() {
    for (body, complaint) in [
        ("*(int *)8 = 1;", "page fault on address 0x8"),
        ("((void (*)(void))0)();", "page fault on address 0x0 (instruction at 0x0)"),
        ("*(int *)0x8000000000000000 = 1;", "general protection fault"),
        ("int zero = 0; printf(\"%d\", 7 / zero);", "division by zero"),
        ("__builtin_trap();", "invalid instruction (instruction at 0x1"),
        ("printf(\"unfinished\"); panic(\"on purpose\");", "on purpose"),
        ("worker();", "stack overflow"),
        ("sleepms(0); worker();", "stack overflow"),
        ("char larger_than_the_guard[200000]; larger_than_the_guard[0] = 1;", "stack overflow"),
    ] {
        assert_fails(boot_worker(body), &format!("xinu: panic in process 3 \"worker\": {complaint}"));
    }
}

#[test]
fn a_deadlock_names_those_who_wait() {
    assert_fails(boot_worker("wait(semcreate(0));"), "nothing is left that could wake process 3 \"worker\"");
}

#[test]
fn the_last_process_and_the_last_handler_finish() {
    let source = r#"
        #include <xinu.h>
        void slow(topic16 topic, uint32 data) { sleepms(50); kprintf("handled\n"); }
        void late(void) { sleepms(50); subscribe(1, slow); publish(1, 0); }
        process main(void) { resume(create(late, 4096, 10, "late", 0)); return SYSERR; }"#;
    assert_eq!(boot(source, &[]), (0, "handled\n".into()));
}

#[test]
fn the_console_reads_input_to_its_end() {
    let body = "int c; while ((c = getc(CONSOLE)) != EOF) putc(CONSOLE, c); printf(\"%d\", getchar());";
    let output = boot(&format!("#include <xinu.h>\nprocess main(void) {{ {body} }}"), &["one", "twö"]);
    assert_eq!(output, (0, "one\ntwö\n-2\n".into()));
}

#[test]
fn the_console_reads_and_writes_lines() {
    let source = r#"#include <xinu.h>
        process main(void) {
            char line[6];
            write(CONSOLE, line, read(CONSOLE, line, sizeof line));
            while (fgets(line, sizeof line, stdin)) { kputc('>'); fputs(line, stdout); }
            printf("%d", read(CONSOLE, line, 1));
        }"#;
    assert_eq!(boot(source, &["one", "too long"]), (0, "one\n>too l>ong\n-2\n".into()));
}

#[test]
fn a_slow_reader_misses_no_output() {
    let mut shell = Command::new("bash");
    let script = "./run tests/programs/chatter.c | { read -r; sleep 3; wc -c; }";
    shell.current_dir(path("")).args(["-c", script]);
    assert_eq!(Running::start(shell).finish(), (0, "80000\n".into()));
}

#[test]
fn a_program_from_a_32_bit_course_and_a_windows_editor() {
    let source = "\u{FEFF}#include <xinu.h>\r\n#include <stdio.h>\r\n\
        int32 abs(int32 n) { return 7; }\r\n\
        process main(void) { int32 n = abs(0); uint32 at = (uint32)&n; printf(\"%d\\n\", *(int32 *)at); }\r\n";
    assert_eq!(boot(source, &[]), (0, "7\n".into()));
}

#[test]
fn a_bad_program_is_said_plainly() {
    assert_fails(boot("not C", &[]), "my main.c does not compile");
    assert_fails(boot("int no_main;", &[]), "kernel/run: the program does not link");
}

#[test]
fn bad_arguments_are_said_plainly() {
    for (arguments, complaint) in [
        (&["absent.c"][..], "no such file: absent.c"),
        (&["--fast"], "unknown option --fast"),
        (&["--broker"], "--broker needs a value"),
        (&["--broker=127.0.0.1:1883"], "--broker needs --config"),
        (&["--config", "x"], "need --broker"),
        (&["--broker", "127.0.0.1", "--config", "x"], "--broker takes HOST:PORT"),
        (&["--broker", "127.0.0.1:1883", "--config", "absent.toml"], "absent.toml"),
    ] {
        assert_fails(Running::start(run(arguments)).finish(), complaint);
    }
}

#[test]
fn a_missing_qemu_is_said_plainly() {
    let directory = tempfile::tempdir().unwrap();
    let search_path = env::var_os("PATH").unwrap();
    for tool in ["bash", "dirname"] {
        let found = env::split_paths(&search_path).map(|place| place.join(tool)).find(|file| file.exists());
        symlink(found.unwrap(), directory.path().join(tool)).unwrap();
    }
    let mut command = run(&[]);
    command.env("PATH", directory.path());
    assert_fails(Running::start(command).finish(), "qemu-system-x86_64 is not installed");
}
