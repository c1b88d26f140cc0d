//! The settings that `kernel/run` links into an image: lines of a key, a space and a value.

use core::net::SocketAddrV4;

use topic16_core::Names;

#[derive(Debug, Default)]
pub struct Settings<'a> {
    /// Whether the console is a terminal, which needs what is typed shown back.
    pub echo: bool,
    /// Where the guest reaches the MQTT broker. Without it there is no link.
    pub broker: Option<SocketAddrV4>,
    pub client_id: &'a str,
    pub user: Option<&'a str>,
    pub password: Option<&'a str>,
    /// From the `group` and `topic` lines that `topic16 check` prints.
    pub names: Names,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot read the setting {0:?}")]
pub struct BadSetting<'a>(pub &'a str);

impl<'a> Settings<'a> {
    pub fn parse(text: &'a str) -> Result<Self, BadSetting<'a>> {
        let mut settings = Self::default();
        for line in text.lines() {
            settings.set(line).ok_or(BadSetting(line))?;
        }
        Ok(settings)
    }

    fn set(&mut self, line: &'a str) -> Option<()> {
        let pin = |value: &'a str| {
            let (number, name) = value.strip_prefix("0x")?.split_once(' ')?;
            Some((name, u8::from_str_radix(number, 16).ok()?))
        };
        match line.split_once(' ')? {
            ("echo", value) => self.echo = value.parse().ok()?,
            ("broker", value) => self.broker = Some(value.parse().ok()?),
            ("client", value) => self.client_id = value,
            ("user", value) => self.user = Some(value),
            ("password", value) => self.password = Some(value),
            ("group", value) => pin(value).and_then(|(name, at)| self.names.pin_group(name, at).ok())?,
            ("topic", value) => pin(value).and_then(|(name, at)| self.names.pin_topic(name, at).ok())?,
            _ => return None,
        }
        Some(())
    }
}
