//! A CONNECT, built up from the few things in which a test is interested.

use mqtt_proto::QoS;
use mqtt_proto::v5::{Connect, ConnectProperties, LastWill, Packet, WillProperties};

use super::{Message, Version};

#[derive(Clone)]
pub struct Login(Connect);

impl Login {
    /// MQTT 5, a clean session that ends with the connection, and no keep-alive.
    pub fn new(id: &str) -> Self {
        Self(Connect::new(id.into(), 0))
    }

    pub fn version(mut self, version: Version) -> Self {
        self.0.protocol = version;
        self
    }

    /// Resumes the session, and keeps it for ever.
    pub fn persistent(self) -> Self {
        self.expiry(u32::MAX)
    }

    /// Resumes the session, and in MQTT 5 keeps it for `seconds` after the connection ends.
    pub fn expiry(mut self, seconds: u32) -> Self {
        self.0.clean_start = false;
        self.with(|properties| properties.session_expiry_interval = Some(seconds))
    }

    pub fn clean_start(mut self) -> Self {
        self.0.clean_start = true;
        self
    }

    pub fn keep_alive(mut self, seconds: u16) -> Self {
        self.0.keep_alive = seconds;
        self
    }

    pub fn receive_maximum(self, messages: u16) -> Self {
        self.with(|properties| properties.receive_max = Some(messages))
    }

    pub fn user(mut self, name: &str, password: impl AsRef<[u8]>) -> Self {
        self.0.username = Some(name.into());
        self.0.password = Some(password.as_ref().to_vec().into());
        self
    }

    pub fn will(self, will: Message) -> Self {
        self.will_with(will, WillProperties::default())
    }

    pub fn will_with(mut self, will: Message, properties: WillProperties) -> Self {
        self.0.last_will = Some(LastWill {
            qos: QoS::from_u8(will.qos).unwrap(),
            retain: will.retain,
            topic_name: will.topic.as_str().try_into().unwrap(),
            payload: will.payload,
            properties,
        });
        self
    }

    pub fn with(mut self, change: impl FnOnce(&mut ConnectProperties)) -> Self {
        change(&mut self.0.properties);
        self
    }

    pub fn packet(&self) -> Packet {
        Packet::Connect(self.0.clone())
    }

    pub fn protocol(&self) -> Version {
        self.0.protocol
    }
}

impl From<&str> for Login {
    fn from(id: &str) -> Self {
        Self::new(id)
    }
}

impl From<&Login> for Login {
    fn from(login: &Login) -> Self {
        login.clone()
    }
}
