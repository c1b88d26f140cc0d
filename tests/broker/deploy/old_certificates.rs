//! Client certificates in X.509 version 1, as `openssl x509 -req` makes them before OpenSSL 3.2.

use std::{
    io::{Read, Write},
    net::TcpStream,
    sync::Arc,
};

use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
    version::{TLS12, TLS13},
};
use x509_cert::{Certificate, Version, der::Decode};

use super::{fixtures::*, tls::publish};
use crate::support::{Broker, Setup};

#[test]
fn one_admits_its_holder_and_nobody_else() {
    let setup = Setup::new(&listener(MUTUAL_TLS)).certified();
    setup.openssl(&format!("{EC_KEY} -out forger.key"));
    setup.openssl("req -x509 -key forger.key -subj /CN=ca -out forger.pem");
    issue(&setup, "lamp", "ca", EC_KEY, 1);
    issue(&setup, "pump", "ca", "genrsa", 1);
    issue(&setup, "forged", "forger", EC_KEY, 1);
    issue(&setup, "expired", "ca", EC_KEY, -1);
    let broker = setup.start();

    publish(&broker, "--cert lamp.pem --key lamp.key -t a/b -n").unwrap();
    broker.wait_for_logs(&["connected", "as user \"lamp\""], 1);
    for (certificate, key, admitted) in [
        ("lamp", "lamp", true),
        ("pump", "pump", true),
        ("lamp", "forged", false),
        ("forged", "forged", false),
        ("expired", "expired", false),
    ] {
        assert_eq!(
            is_admitted(&broker, certificate, key),
            [admitted; 2],
            "{certificate} with the key of {key}"
        );
    }
}

fn issue(setup: &Setup, name: &str, authority: &str, key: &str, days: i32) {
    setup.openssl(&format!("{key} -out {name}.key"));
    setup.openssl(&format!("req -new -key {name}.key -subj /CN={name} -out {name}.csr"));
    setup.openssl(&format!(
        "x509 -req -in {name}.csr -CA {authority}.pem -CAkey {authority}.key -days {days} -out {name}.pem"
    ));
    let der = CertificateDer::from_pem_file(setup.path(&format!("{name}.pem"))).unwrap();
    if Certificate::from_der(&der).unwrap().tbs_certificate().version() != Version::V1 {
        setup.openssl(&format!(
            "req -x509v1 -in {name}.csr -CA {authority}.pem -CAkey {authority}.key -days {days} -out {name}.pem"
        ));
    }
}

/// In TLS 1.2 and in 1.3. Stock clients refuse to pair a certificate with another's key.
fn is_admitted(broker: &Broker, certificate: &str, key: &str) -> [bool; 2] {
    let read = |name: &str| CertificateDer::from_pem_file(broker.setup.path(&format!("{name}.pem"))).unwrap();
    [&TLS12, &TLS13].map(|version| {
        #[allow(deprecated, reason = "rustls only objects that ring has no post-quantum key exchange")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder =
            ClientConfig::builder_with_provider(provider).with_protocol_versions(&[version]).unwrap();
        let key = PrivateKeyDer::from_pem_file(broker.setup.path(&format!("{key}.key"))).unwrap();
        let key = builder.crypto_provider().key_provider.load_private_key(key).unwrap();
        let identity = SingleCertAndKey::from(CertifiedKey::new(vec![read(certificate)], key));
        let mut roots = RootCertStore::empty();
        roots.add(read("ca")).unwrap();
        let config = builder.with_root_certificates(roots).with_client_cert_resolver(Arc::new(identity));
        let address = broker.address("mqtts");
        let connection = ClientConnection::new(Arc::new(config), address.ip().into()).unwrap();
        let mut stream = StreamOwned::new(connection, TcpStream::connect(address).unwrap());
        let mut connack = [0; 4];
        let answered = stream
            .write_all(b"\x10\x0C\0\x04MQTT\x04\x02\0\0\0\0")
            .and_then(|()| stream.read_exact(&mut connack));
        answered.is_ok() && connack == [0x20, 2, 0, 0]
    })
}
