//! Whole programs, booted. Those under `programs/` check themselves.

use xinu_tests::{Running, run};

#[track_caller]
fn assert_prints(arguments: &[&str], expected: &str) {
    let (code, output) = Running::start(run(arguments)).finish();
    assert!(code == 0 && output == expected, "exit {code}:\n{output}");
}

macro_rules! self_checking {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            assert_prints(&[concat!("tests/programs/", stringify!($name), ".c")], "passed\n");
        }
    )*};
}

self_checking!(coordination, handlers, library, million, preemption, processes, subscriptions);

#[test]
fn the_examples_of_the_specification() {
    let expected = "\
Part one
Process A subscribes to topic 10 with foo()
Process B publishes 77 to topic 10
- foo() is called with 10 and 77
Process C subscribes to topic 10 with bar()
Process B publishes 42 to topic 10
- foo() is called with 10 and 42
- bar() is called with 10 and 42
Process D publishes 17 to topic 7
Part two
Process A subscribes to 0x013F with foo()
Process B subscribes to 0x023F with bar()
Process C publishes 0xFF to 0x013F
- foo() is called with 0x013F and 0xFF
Process D publishes 0x7E to 0x003F
- foo() is called with 0x003F and 0x7E
- bar() is called with 0x003F and 0x7E
Process C publishes 0x00 to 0x113F
";
    assert_prints(&[], expected);
}

#[test]
fn a_rust_program() {
    let expected =
        "it is 18 degrees\nheater 0x0140 is set to 1\nit is 21 degrees\nheater 0x0140 is set to 0\n";
    assert_prints(&["examples/thermostat.rs"], expected);
}
