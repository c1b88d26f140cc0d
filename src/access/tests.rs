use std::path::Path;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

fn access(acl: &str) -> Access {
    Access {
        users: None,
        acl: Some(Acl::parse(&TextFile::decode(Path::new("acl"), acl.as_bytes())).unwrap()),
    }
}

fn who(client_id: &str, user: Option<&str>) -> Identity {
    Identity { client_id: client_id.into(), user: user.map(Arc::from) }
}

#[test]
fn lines_above_the_first_user_cover_anonymous_clients_only() {
    let access = access("topic read lobby\nuser ann\ntopic write two words/%u");
    assert!(access.may_read(&who("c", None), "lobby"));
    assert!(!access.may_write(&who("c", None), "lobby"));
    assert!(!access.may_read(&who("c", Some("ann")), "lobby"));
    assert!(access.may_write(&who("c", Some("ann")), "two words/%u"));
    assert!(!access.may_write(&who("c", Some("ann")), "two words/ann"));
}

#[test]
fn a_name_that_looks_like_syntax_gains_nothing_from_a_pattern() {
    let access = access("pattern %c/#\npattern %u/#");
    assert!(access.may_write(&who("c", None), "c/t"));
    for name in ["+", "#", "a/b", "*", "$SYS", ""] {
        assert!(!access.may_write(&who(name, None), &format!("{name}/t")), "{name}");
        assert!(!access.may_read(&who("c", Some(name)), &format!("{name}/t")), "{name}");
    }
}

#[test]
fn only_a_filter_wholly_under_a_deny_is_refused() {
    let access =
        access("topic #\ntopic deny a/#\ntopic deny b/+\npattern deny c/#\nuser ann\ntopic read c/open");
    for filter in ["a", "a/#", "a/+/x", "b/+", "b/x"] {
        assert!(access.refuses_filter(&who("c", None), filter), "{filter}");
    }
    for filter in ["#", "+/x", "b/#", "b/x/y", "ab", "c/#", "$SYS/#"] {
        assert!(!access.refuses_filter(&who("c", None), filter), "{filter}");
    }
    assert!(access.refuses_filter(&who("c", Some("ann")), "c/shut"));
    assert!(!access.refuses_filter(&who("c", Some("ann")), "c/+"));
}

#[test]
fn a_deny_in_one_group_is_seen_by_broadcasts() {
    let access = access("topic #\ntopic deny a/t\ntopic deny $x/u\npattern deny b/v/#\nuser ann\ntopic a/#");
    assert!(access.denies_in_some_group(&who("c", None), "t"));
    assert!(!access.denies_in_some_group(&who("c", None), "u"));
    assert!(!access.denies_in_some_group(&who("c", None), "v"), "its own grant comes before patterns");
    assert!(access.denies_in_some_group(&who("c", Some("ann")), "v"));
    assert!(!access.denies_in_some_group(&who("c", Some("ann")), "t"));
}

#[test]
fn a_rule_cannot_be_deep_enough_to_overflow_the_stack() {
    let rule = |levels: usize| format!("topic {}t", "+/".repeat(levels));
    assert!(access(&rule(1024)).may_read(&who("c", None), &format!("{}t", "a/".repeat(1024))));
    for deeper in [rule(1025), format!("pattern {}", "%c".repeat(1025))] {
        let refusal = Acl::parse(&TextFile::decode(Path::new("acl"), deeper.as_bytes())).err().unwrap();
        assert_eq!(refusal.to_string(), "acl:1: a rule holds + and % at most 1024 times in all");
    }
}

#[test]
fn a_password_verifies_for_its_own_user_only() {
    let hash = Hash::encode("pässword".as_bytes(), 3.try_into().unwrap()).unwrap();
    let users =
        Users::parse(&TextFile::decode(Path::new("passwd"), format!("ann:{hash}").as_bytes())).unwrap();
    assert!(users.verify("ann", "pässword".as_bytes()));
    assert!(!users.verify("ann", b"password"));
    assert!(!users.verify("bob", "pässword".as_bytes()));
}

type ModelRule = (&'static str, &'static str, String);

/// Tries each rule in turn, level by level.
fn model_allows(rules: &[ModelRule], path: &str, right: &str) -> bool {
    fn matches(filter: &[&str], path: &[&str]) -> bool {
        match (filter, path) {
            (["#"], _) | ([], []) => true,
            ([a, filter @ ..], [b, path @ ..]) => (a == b || *a == "+") && matches(filter, path),
            _ => false,
        }
    }
    let verdict = |kind| {
        let said: Vec<_> = (rules.iter().filter(|rule| rule.0 == kind))
            .filter(|(_, _, filter)| {
                let filled = filter.replace("%u", "a").replace("%c", "b");
                let filter = if kind == "pattern" { &filled } else { filter };
                filter.starts_with('$') == path.starts_with('$')
                    && matches(&filter.split('/').collect::<Vec<_>>(), &path.split('/').collect::<Vec<_>>())
            })
            .map(|rule| rule.1)
            .collect();
        if said.contains(&"deny") {
            Some(false)
        } else {
            said.iter().any(|s| s.contains(right)).then_some(true)
        }
    };
    verdict("topic").or_else(|| verdict("pattern")).unwrap_or(false)
}

fn levels(choices: &'static [&str]) -> impl Strategy<Value = String> {
    prop::collection::vec(select(choices), 1..4).prop_map(|levels| levels.join("/"))
}

fn filters(choices: &'static [&str]) -> impl Strategy<Value = String> {
    let under = levels(choices).prop_map(|parent| parent + "/#");
    prop_oneof![1 => Just("#".into()), 8 => levels(choices), 5 => under]
        .prop_filter("empty", |f| !f.is_empty())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_trie_agrees_with_a_plain_model(
        rules in prop::collection::vec((
            select(&["topic", "pattern"]),
            select(&["read", "write", "readwrite", "deny"]),
            filters(&["a", "ab", "b", "é", "è", "", "+", "+", "$s", "%u", "%c", "a%c", "%u%c"]),
        ), 0..16),
        paths in prop::collection::vec(levels(&["a", "ab", "b", "é", "", "$s", "%u"]), 40),
    ) {
        let lines: Vec<_> = rules.iter().map(|(kind, rights, filter)| format!("{kind} {rights} {filter}")).collect();
        let access = access(&format!("user a\n{}", lines.join("\n")));
        let who = who("b", Some("a"));
        for path in paths.iter().filter(|path| !path.is_empty()) {
            prop_assert_eq!(access.may_read(&who, path), model_allows(&rules, path, "read"), "{}", path);
            prop_assert_eq!(access.may_write(&who, path), model_allows(&rules, path, "write"), "{}", path);
            prop_assert!(!(access.refuses_filter(&who, path) && access.may_read(&who, path)), "{}", path);
        }
    }
}
