//! Turns a listener's PEM files into a rustls configuration, and a client certificate into a user.

mod version1;

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{InvalidMessage, RootCertStore, ServerConfig, ServerConnection};
use x509_cert::der::{Decode, Encode};

use self::version1::{AlsoVersion1, Certificate};
use crate::config::{Error, Mesh, TextFile, Tls};

pub fn server_config(tls: &Tls) -> Result<Arc<ServerConfig>, Error> {
    #[allow(deprecated, reason = "rustls only objects that ring has no post-quantum key exchange")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let identity = SingleCertAndKey::from(certified_key(tls, &provider)?);
    let clients = match &tls.client_ca {
        Some(path) => client_verifier(path, provider.clone())?,
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("ring has cipher suites for the default versions")
        .with_client_cert_verifier(clients)
        .with_cert_resolver(Arc::new(identity));
    Ok(Arc::new(config))
}

/// Reads a mesh's files as those of a listener, which names the fault where Zenoh would only retry.
pub fn check_mesh(mesh: &Mesh) -> Result<(), Error> {
    let Some(files) = mesh.tls.clone() else { return Ok(()) };
    server_config(&Tls { cert: files.cert, key: files.key, client_ca: Some(files.ca) }).map(drop)
}

/// The common name in the certificate that the handshake verified.
pub fn common_name(connection: &ServerConnection) -> Option<String> {
    let certificate = Certificate::from_der(connection.peer_certificates()?.first()?).ok()?;
    let name = certificate.tbs_certificate().subject().common_name().ok()??;
    Some(name.value().into_owned()).filter(|name| !name.is_empty())
}

/// Rewords the commonest failure of a handshake, which rustls calls a corrupt message.
pub fn explain(error: io::Error) -> io::Error {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType)) => io::Error::other(
            "it does not speak TLS; turn that on in the client, or use a listener without tls",
        ),
        _ => error,
    }
}

fn certified_key(tls: &Tls, provider: &CryptoProvider) -> Result<CertifiedKey, Error> {
    let chain = certificates(&tls.cert)?;
    let key = PrivateKeyDer::from_pem_slice(pem(&tls.key)?.as_bytes()).map_err(|_| {
        Error::in_file(&tls.key, "expected a PEM key in PKCS#8, RSA or EC form, with no passphrase")
    })?;
    let key = provider.key_provider.load_private_key(key).map_err(|_| {
        Error::in_file(&tls.key, "expected a key of type RSA (2048 to 4096 bits), P-256, P-384 or Ed25519")
    })?;
    // rustls would compare these itself, but cannot read the version 1 certificates that
    // `openssl x509 -req` makes, on which many brokers run.
    let certified = Certificate::from_der(&chain[0])
        .and_then(|leaf| leaf.tbs_certificate().subject_public_key_info().to_der())
        .map_err(|error| Error::in_file(&tls.cert, format_args!("the certificate is damaged: {error}")))?;
    if key.public_key().is_some_and(|public| *public != certified) {
        let problem = format_args!("this is not the key of the first certificate in {}", tls.cert.display());
        return Err(Error::in_file(&tls.key, problem));
    }
    Ok(CertifiedKey::new(chain, key))
}

fn client_verifier(path: &Path, provider: Arc<CryptoProvider>) -> Result<Arc<dyn ClientCertVerifier>, Error> {
    let (authorities, mut roots) = (certificates(path)?, RootCertStore::empty());
    for certificate in &authorities {
        roots.add(certificate.clone()).map_err(|error| Error::in_file(path, error))?;
    }
    let algorithms = provider.signature_verification_algorithms;
    let standard = WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build();
    let standard = standard.map_err(|error| Error::in_file(path, error))?;
    Ok(Arc::new(AlsoVersion1::new(standard, &authorities, algorithms)))
}

/// At least one.
fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem(path)?.as_bytes()).collect();
    (certificates.ok().filter(|certificates| !certificates.is_empty()))
        .ok_or_else(|| Error::in_file(path, "expected one or more whole PEM certificates"))
}

fn pem(path: &Path) -> Result<String, Error> {
    Ok(TextFile::read(path)?.trimmed_lines())
}
