//! The three password hashes that Mosquitto writes.

use std::num::NonZeroU32;

use argon2::{Algorithm, Argon2, Params, Version};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use ring::rand::SystemRandom;
use ring::{digest, pbkdf2};
use subtle::ConstantTimeEq;

const SHA512_LENGTH: usize = 64;

/// The one salt length that every version of Mosquitto reads.
const SALT_LENGTH: usize = 12;

/// It has no `Debug`, so that it cannot reach a log.
#[derive(Clone)]
pub struct Hash {
    scheme: Scheme,
    salt: Vec<u8>,
    digest: Vec<u8>,
}

#[derive(Clone)]
enum Scheme {
    /// `$6$`: one SHA-512 of the password and then the salt. It is not sha-crypt.
    Sha512,
    /// `$7$`: PBKDF2 with HMAC-SHA-512, and this many iterations.
    Pbkdf2(NonZeroU32),
    Argon2id(Params),
}

impl Hash {
    /// A fresh `$7$` hash of `password`, as a password file holds it.
    pub fn encode(password: &[u8], iterations: NonZeroU32) -> std::io::Result<String> {
        let salt = ring::rand::generate::<[u8; SALT_LENGTH]>(&SystemRandom::new())
            .map_err(|_| std::io::Error::other("the system has no random numbers for a salt"))?
            .expose();
        let mut digest = [0; SHA512_LENGTH];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA512, iterations, &salt, password, &mut digest);
        Ok(format!("$7${iterations}${}${}", BASE64_STANDARD.encode(salt), BASE64_STANDARD.encode(digest)))
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (scheme, salt, digest) = match text.split('$').collect::<Vec<_>>()[..] {
            ["", "6", salt, digest] => (Scheme::Sha512, salt, digest),
            ["", "7", iterations, salt, digest] => (Scheme::Pbkdf2(iterations.parse().ok()?), salt, digest),
            // The argon2 crate's own parser refuses a salt as long as Mosquitto's.
            ["", "argon2id", "v=19", costs, salt, digest] => {
                (Scheme::Argon2id(argon2_costs(costs)?), salt, digest)
            }
            _ => return None,
        };
        let decode = |text: &str| BASE64_STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok();
        let (salt, digest) = (decode(salt)?, decode(digest)?);
        let is_whole = match scheme {
            Scheme::Argon2id(_) => salt.len() >= argon2::MIN_SALT_LEN && digest.len() >= 16,
            _ => digest.len() == SHA512_LENGTH,
        };
        is_whole.then_some(Self { scheme, salt, digest })
    }

    pub(super) fn verify(&self, password: &[u8]) -> bool {
        let Self { scheme, salt, digest: expected } = self;
        match scheme {
            Scheme::Sha512 => {
                digest::digest(&digest::SHA512, &[password, salt].concat()).as_ref().ct_eq(expected).into()
            }
            Scheme::Pbkdf2(iterations) => {
                pbkdf2::verify(pbkdf2::PBKDF2_HMAC_SHA512, *iterations, salt, password, expected).is_ok()
            }
            Scheme::Argon2id(costs) => {
                let mut found = vec![0; expected.len()];
                let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, costs.clone());
                argon2.hash_password_into(password, salt, &mut found).is_ok() && found.ct_eq(expected).into()
            }
        }
    }
}

/// Reads `m=47104,t=1,p=1`.
fn argon2_costs(text: &str) -> Option<Params> {
    let mut costs = text.split(',');
    let mut cost = |name| costs.next()?.strip_prefix(name)?.parse().ok();
    Params::new(cost("m=")?, cost("t=")?, cost("p=")?, None).ok()
}
