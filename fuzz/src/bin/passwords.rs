//! A line that is a password, and a password file.

#![no_main]

use std::{num::NonZeroU32, path::Path};

use topic16::internals::{Error, Hash, TextFile, Users};
use topic16_fuzz::files;

const NEWCOMER: &str = "newcomer";

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(newline) = data.iter().position(|&byte| byte == b'\n') else { return };
    let (password, file) = (&data[..newline], &data[newline + 1..]);
    let parsed = parse(file);
    let Some(text) = files::plain_text(file) else { return };
    let error = |parsed: &Result<Users, Error>| parsed.as_ref().err().map(Error::to_string);
    assert_eq!(error(&parsed), error(&parse(&files::as_from_notepad(text))));

    let Ok(users) = parsed else {
        // An error names the user, if its line has one.
        let error = error(&parsed).unwrap();
        let quotes = |line: &str| {
            line.split_once(':')
                .is_some_and(|(user, _)| error.contains(&format!("user {:?} ", user.trim_end())))
        };
        return assert!(
            error.ends_with(": expected user:hash") || files::statements(text).any(quotes),
            "{error}"
        );
    };
    for line in files::statements(text) {
        let (user, hash) = line.split_once(':').unwrap();
        assert!(users.contains(user.trim_end()));
        // No seed holds a hash of a password that starts like this.
        assert!(!is_cheap(hash) || !users.verify(user.trim_end(), &[b"wrong", password].concat()));
    }
    if !users.contains(NEWCOMER) {
        let hash = Hash::encode(password, NonZeroU32::MIN).unwrap();
        let users = parse(format!("{text}\n{NEWCOMER}:{hash}").as_bytes()).unwrap();
        assert!(users.verify(NEWCOMER, password));
        assert!(!users.verify(NEWCOMER, &[password, b"!"].concat()));
    }
});

fn parse(file: &[u8]) -> Result<Users, Error> {
    Users::parse(&TextFile::decode(Path::new("passwd"), file))
}

/// A file may ask for any amount of work, and a login then takes that long.
fn is_cheap(hash: &str) -> bool {
    let mut numbers = hash.rsplit('$').skip(2).flat_map(|field| field.split([',', '=']));
    numbers.all(|number| !number.parse::<u32>().is_ok_and(|cost| cost > 19))
}
