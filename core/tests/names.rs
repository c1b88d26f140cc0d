//! Pins and leases.

use topic16_core::{Names, PinError, Topic16};

fn pinned() -> Names {
    let mut names = Names::default();
    names.pin_group("house", 1).unwrap();
    names.pin_topic("temperature", 0x3F).unwrap();
    names
}

#[test]
fn a_pin_outlasts_its_leases() {
    let mut names = pinned();
    for (filter, address) in [("house/temperature", 0x013F), ("+/temperature", 0x003F)] {
        let address = Topic16::from(address);
        assert_eq!(names.lease(filter), Some(address));
        names.release(address);
        assert_eq!(names.address(filter), Some(address));
        assert_eq!(names.filter(address).as_deref(), Some(filter));
    }
}

#[test]
fn a_bad_pin_says_why() {
    let mut names = pinned();
    assert_eq!(names.pin_group("office", 0), Err(PinError::GroupZero));
    assert_eq!(names.pin_group("house", 2), Err(PinError::NameTaken(1)));
    assert_eq!(names.pin_group("office", 1), Err(PinError::NumberTaken(1, "house".into())));
    assert_eq!(names.pin_topic("a/#", 1), Err(PinError::NotATopic));
    for name in ["a/b", "+", "*", "$SYS"] {
        assert_eq!(names.pin_group(name, 2), Err(PinError::NotAGroup));
    }
}

#[test]
fn a_name_keeps_its_number_until_its_last_lease_ends() {
    let mut names = pinned();
    let address = names.lease("office/kitchen/light").unwrap();
    assert_eq!(names.topic_name(address.topic()), Some("kitchen/light"));
    assert_eq!(names.lease("office/kitchen/light"), Some(address));
    names.release(address);
    assert_eq!(names.address("office/kitchen/light"), Some(address));
    names.release(address);
    assert_eq!((names.group_number("office"), names.topic_number("kitchen/light")), (None, None));
}

#[test]
fn other_filters_have_no_address() {
    let mut names = Names::default();
    for filter in ["house", "#", "house/#", "house/+", "a/+/c", "+/+", "*/t", "$SYS/t"] {
        assert_eq!(names.lease(filter), None, "{filter}");
    }
    assert_eq!(names.groups().chain(names.topics()).count(), 0);
}
