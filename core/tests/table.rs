//! The table: the specification's examples, the cap, and what dispatch costs.

use topic16_core::{AddressFull, Table, Topic16};

type Handlers = Table<char, &'static str, 8>;

fn called(table: &Handlers, address: u16) -> Vec<&'static str> {
    let mut handlers = Vec::new();
    table.dispatch(address.into(), |_, _, &handler| handlers.push(handler));
    handlers
}

#[test]
fn the_first_example_of_the_specification() {
    let mut table = Handlers::default();
    table.subscribe(10.into(), 'A', "foo").unwrap();
    assert_eq!(called(&table, 10), ["foo"]);
    table.subscribe(10.into(), 'C', "bar").unwrap();
    assert_eq!(called(&table, 10), ["foo", "bar"]);
    assert!(called(&table, 7).is_empty());
}

#[test]
fn the_second_example_of_the_specification() {
    let mut table = Handlers::default();
    table.subscribe(0x013F.into(), 'A', "foo").unwrap();
    table.subscribe(0x023F.into(), 'B', "bar").unwrap();
    assert_eq!(called(&table, 0x013F), ["foo"]);
    assert_eq!(called(&table, 0x003F), ["foo", "bar"]);
    assert!(called(&table, 0x113F).is_empty());
}

#[test]
fn the_cap_refuses_only_a_newcomer_at_that_address() {
    let (mut table, address) = (Handlers::default(), Topic16::new(1, 0x3F));
    for subscriber in 'A'..='H' {
        assert_eq!(table.subscribe(address, subscriber, "old"), Ok(None));
    }
    assert_eq!(table.subscribe(address, 'I', "new"), Err(AddressFull(address)));
    assert_eq!(table.held_by('I').count(), 0);
    assert_eq!(table.subscribe(address, 'A', "new"), Ok(Some("old")));
    assert_eq!(table.subscribe(Topic16::new(2, 0x3F), 'I', "new"), Ok(None));
    table.unsubscribe(address, 'B');
    assert_eq!(table.subscribe(address, 'I', "new"), Ok(None));
}

#[test]
fn dispatch_allocates_nothing() {
    let mut table = Table::<u8, ()>::default();
    let filling = allocation_counter::measure(|| {
        for group in 0..=u8::MAX {
            (0..20).for_each(|subscriber| _ = table.subscribe(Topic16::new(group, 1), subscriber, ()));
        }
    });
    let mut visits = 0;
    let dispatching = allocation_counter::measure(|| {
        for address in [0x0001, 0xFF01, 0x0102] {
            table.dispatch(address.into(), |_, _, ()| visits += 1);
        }
    });
    assert!(filling.count_total > 0);
    assert_eq!((visits, dispatching.count_total), (256 * 20 + 2 * 20, 0));
}
