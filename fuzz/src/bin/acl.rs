//! A line of words (a client id, a user or nothing, then paths and filters), and an ACL file.
//! The answers must be those of a model that tries one rule after another.

#![no_main]

use topic16::internals::{Access, Auth, Error, Filter, Identity, matches};
use topic16_fuzz::files;

struct Rule<'a> {
    scope: Scope<'a>,
    access: &'a str,
    filter: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
enum Scope<'a> {
    User(Option<&'a str>),
    Pattern,
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(newline) = data.iter().position(|&byte| byte == b'\n') else { return };
    let (question, file) = (String::from_utf8_lossy(&data[..newline]), &data[newline + 1..]);
    let loaded = load(file);
    let Some(text) = files::plain_text(file) else { return };
    let (rules, from_notepad) = (rules(text), load(&files::as_from_notepad(text)));
    assert_eq!(loaded.is_ok(), rules.is_some());
    assert_eq!(
        loaded.as_ref().err().map(Error::to_string),
        from_notepad.as_ref().err().map(Error::to_string)
    );

    let words: Vec<_> = question.split(' ').take(10).collect();
    let (Some(rules), [client_id, user, topics @ ..]) = (rules, &words[..]) else { return };
    let who = Identity { client_id: (*client_id).into(), user: (!user.is_empty()).then(|| (*user).into()) };
    let filters = || topics.iter().filter(|filter| is_filter(filter));
    for access in [loaded.unwrap(), from_notepad.unwrap()] {
        for path in filters().filter(|path| !path.contains(['+', '#'])) {
            assert_eq!(access.may_write(&who, path), allows(&rules, &who, path, "write"), "writing {path:?}");
            assert_eq!(access.may_read(&who, path), allows(&rules, &who, path, "read"), "reading {path:?}");
            for filter in filters().filter(|filter| matches(filter, path) && access.may_read(&who, path)) {
                assert!(!access.refuses_filter(&who, filter), "{filter:?} is refused, and {path:?} is open");
            }
            // A broadcast must not get past a `deny`.
            if let Some((_, topic)) = path.split_once('/').filter(|_| !path.starts_with('$'))
                && verdict(&rules, &who, path, "write") == Some(false)
            {
                assert!(access.denies_in_some_group(&who, topic), "{path:?} is denied");
            }
        }
    }
});

fn load(file: &[u8]) -> Result<Access, Error> {
    Access::load(&Auth { acl_file: Some(files::write("acl", file)), ..Auth::default() })
}

/// `None` if a line is bad.
fn rules(text: &str) -> Option<Vec<Rule<'_>>> {
    let (mut rules, mut user) = (Vec::new(), None);
    for line in files::statements(text) {
        let (keyword, rest) = line.split_once([' ', '\t'])?;
        let rest = rest.trim_start();
        let scope = match keyword {
            "topic" => Scope::User(user),
            "pattern" => Scope::Pattern,
            "user" => {
                user = Some(rest);
                continue;
            }
            _ => return None,
        };
        let (access, filter) = rest.split_once([' ', '\t']).unwrap_or(("readwrite", rest));
        let filter = filter.trim_start();
        if !["read", "write", "readwrite", "deny"].contains(&access)
            || !is_filter(filter)
            || filter.matches(['+', '%']).count() > 1024
        {
            return None;
        }
        rules.push(Rule { scope, access, filter });
    }
    Some(rules)
}

/// In an ACL, `$share` is a level like any other.
fn is_filter(text: &str) -> bool {
    !text.is_empty() && Filter::parse(&format!("/{text}"), usize::MAX).is_ok()
}

fn allows(rules: &[Rule<'_>], who: &Identity, path: &str, right: &str) -> bool {
    verdict(rules, who, path, right) == Some(true)
}

/// `None` if no rule grants or denies it.
fn verdict(rules: &[Rule<'_>], who: &Identity, path: &str, right: &str) -> Option<bool> {
    let ask = |scope| {
        let applies = |rule: &&Rule<'_>| {
            let names = (scope == Scope::Pattern).then_some(who);
            rule.scope == scope
                && rule.filter.starts_with('$') == path.starts_with('$')
                && covers(rule.filter, names, path)
        };
        let said: Vec<_> = rules.iter().filter(applies).map(|rule| rule.access).collect();
        if said.contains(&"deny") {
            Some(false)
        } else {
            said.iter().any(|said| said.contains(right)).then_some(true)
        }
    };
    let is_plain = |name: &str| name != "*" && !name.starts_with('$') && !name.contains(['+', '#', '/']);
    let may_gain = is_plain(&who.client_id) && who.user.as_deref().is_none_or(is_plain);
    ask(Scope::User(who.user.as_deref()))
        .or_else(|| ask(Scope::Pattern).filter(|&grants| may_gain || !grants))
}

/// With `names`, `%u` and `%c` stand for them as plain text.
fn covers(filter: &str, names: Option<&Identity>, path: &str) -> bool {
    let Some(first) = filter.chars().next() else { return path.is_empty() };
    let (filter, rest) = match (filter.get(..2), names) {
        _ if filter == "#" || (filter == "/#" && path.is_empty()) => return true,
        _ if first == '+' => (&filter[1..], Some(path.trim_start_matches(|character| character != '/'))),
        (Some(slot @ ("%u" | "%c")), Some(who)) => {
            let name = if slot == "%u" { who.user.as_deref().unwrap_or_default() } else { &who.client_id };
            (&filter[2..], path.strip_prefix(name).filter(|_| !name.is_empty()))
        }
        _ => (&filter[first.len_utf8()..], path.strip_prefix(first)),
    };
    rest.is_some_and(|rest| covers(filter, names, rest))
}
