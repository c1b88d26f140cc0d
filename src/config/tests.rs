use std::time::Duration;

use super::*;

fn load(toml: &str, variables: &[(&str, &str)], flags: Source) -> Result<Config, Error> {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("t.toml");
    std::fs::write(&file, toml).unwrap();
    let variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Source { file: Some(file), ..flags }.load_with(variables)
}

#[test]
fn an_empty_file_serves_anonymous_clients_on_loopback() {
    let config = load("", &[], Source::default()).unwrap();
    assert_eq!(config.listeners, [Listener::plain("127.0.0.1:1883".parse().unwrap())]);
    assert_eq!(config.limits, Limits::default());
    assert!(config.auth.admits_anonymous(&config.listeners[0]));
    assert!(!config.auth.admits_anonymous(&Listener::plain("0.0.0.0:1883".parse().unwrap())));
}

#[test]
fn variables_beat_the_file_and_flags_beat_both() {
    let toml = "workers = 3\n[http]\nbind = '127.0.0.1:1'\n[auth]\nacl_file = 'acl'\n\
                [limits]\nconnect_timeout = 4\nmax_packet_size = 100";
    let variables = [
        ("TOPIC16_HTTP__BIND", "127.0.0.1:2"),
        ("TOPIC16_LIMITS__MAX_PACKET_SIZE", "2KiB"),
        ("TOPIC16_AUTH__ALLOW_ANONYMOUS", "false"),
        ("TOPIC16_DATA_DIR", "007"),
    ];
    let config = load(toml, &variables, Source::default()).unwrap();
    assert_eq!((config.workers, config.http.port()), (3, 2));
    assert_eq!(config.limits.max_packet_size, 2048);
    assert_eq!(config.limits.connect_timeout, Duration::from_secs(4));
    assert_eq!(config.auth.allow_anonymous, Some(false));
    assert_eq!(config.data_dir, PathBuf::from("007"));
    assert!(config.auth.acl_file.unwrap().is_absolute(), "a path in the file is relative to the file");

    let flags = Source { http: "127.0.0.1:3".parse().ok(), ..Source::default() };
    assert_eq!(load(toml, &variables, flags).unwrap().http.port(), 3);
}

#[test]
fn pinned_names_are_kept_as_written() {
    let toml = "[groups]\nHouse = 1\nhouse = 2\n'v1.0' = 3\n[topics]\n'Küche/temp.C' = 0x3F\n'a[0]' = 0";
    let names = load(toml, &[], Source::default()).unwrap().names;
    assert_eq!(names.groups().collect::<Vec<_>>(), [(1, "House"), (2, "house"), (3, "v1.0")]);
    assert_eq!(names.topics().collect::<Vec<_>>(), [(0, "a[0]"), (0x3F, "Küche/temp.C")]);
}

#[test]
fn a_bad_variable_is_named() {
    let error = load("", &[("TOPIC16_LIMITS__MAX_IN_FLIGHT", "1.6")], Source::default()).unwrap_err();
    assert_eq!(
        error.to_string(),
        r#"TOPIC16_LIMITS__MAX_IN_FLIGHT: expected a whole number from 1 to 16384, found "1.6""#
    );
}

#[test]
fn the_example_shows_the_default_limits() {
    let (_, limits) = include_str!("../../config/topic16.toml").split_once("[limits]").unwrap();
    let toml = format!("[limits]{}", limits.replace("\n#", "\n"));
    assert_eq!(load(&toml, &[], Source::default()).unwrap().limits, Limits::default());
}
