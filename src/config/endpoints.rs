//! The `[endpoints]` table: which groups have a chain of stages.

use std::collections::BTreeMap;

use super::Error;
use super::setting::Setting;
use crate::path;

/// Each endpoint's stages, nearest it first.
pub type Endpoints = BTreeMap<String, Vec<String>>;

const NAME_RULE: &str =
    r#"a name has 1 to 255 bytes, all printable and none of "/+#@", and is not "*" or a "$" name"#;

pub(super) fn read(table: Setting) -> Result<Endpoints, Error> {
    table.entries()?.into_iter().map(|(endpoint, setting)| chain(endpoint, setting)).collect()
}

fn chain(endpoint: String, setting: Setting) -> Result<(String, Vec<String>), Error> {
    if !is_name(&endpoint) {
        return Err(setting.error(NAME_RULE));
    }
    let not_a_list = setting.expected(r#"a list of stages such as ["convert", "check"]"#);
    let mut stages = Vec::new();
    for item in setting.list().map_err(|_| not_a_list)? {
        match item.text()?.to_owned() {
            stage if !is_name(&stage) => return Err(item.error(NAME_RULE)),
            stage if stages.contains(&stage) => {
                return Err(item.error(format_args!("{stage:?} stands twice")));
            }
            stage => stages.push(stage),
        }
    }
    Ok((endpoint, stages))
}

fn is_name(name: &str) -> bool {
    (1..=255).contains(&name.len())
        && name != "*"
        && !name.starts_with('$')
        && !name.contains(['/', '+', '#', '@'])
        // No message could be delivered under such a name.
        && !path::is_unprintable(name)
}
