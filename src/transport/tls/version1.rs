//! Client certificates in X.509 version 1, which rustls refuses.
//!
//! `openssl x509 -req` made nothing else before OpenSSL 3.2, so whole fleets have them. One has no
//! extensions, which leaves three things to check: its dates, the signature of an authority, and that
//! the client has its key. Any other certificate is left to rustls.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme,
    client::danger::HandshakeSignatureValid,
    crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key},
    pki_types::{CertificateDer, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime},
    server::danger::{ClientCertVerified, ClientCertVerifier},
};
use webpki::RawPublicKeyEntity;
use x509_cert::{
    Version,
    certificate::{CertificateInner, Raw},
    der::{Decode, Encode},
    ext::pkix::NameConstraints,
};

/// Read for its fields only, so it need not keep to every rule of RFC 5280.
pub type Certificate = CertificateInner<Raw>;

#[derive(Debug)]
pub struct AlsoVersion1 {
    standard: Arc<dyn ClientCertVerifier>,
    authorities: Vec<Certificate>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl AlsoVersion1 {
    pub fn new(
        standard: Arc<dyn ClientCertVerifier>,
        authorities: &[CertificateDer<'_>],
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Self {
        // Constraints on names are not checked here, so an authority that has any vouches for nobody.
        let is_unconstrained = |authority: &Certificate| {
            matches!(authority.tbs_certificate().get_extension::<NameConstraints>(), Ok(None))
        };
        let authorities = authorities.iter().filter_map(|der| Certificate::from_der(der).ok());
        Self { standard, authorities: authorities.filter(is_unconstrained).collect(), algorithms }
    }

    fn verify(&self, certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
        let fields = certificate.tbs_certificate();
        if now.as_secs() < fields.validity().not_before.to_unix_duration().as_secs() {
            return Err(CertificateError::NotValidYet);
        }
        if now.as_secs() > fields.validity().not_after.to_unix_duration().as_secs() {
            return Err(CertificateError::Expired);
        }
        let signed = fields.to_der().map_err(|_| CertificateError::BadEncoding)?;
        let signature = certificate.signature().as_bytes().ok_or(CertificateError::BadEncoding)?;
        let is_issuer = |authority: &Certificate| {
            authority.tbs_certificate().subject() == fields.issuer()
                && has_signed(authority, self.algorithms.all, &signed, signature)
        };
        if self.authorities.iter().any(is_issuer) { Ok(()) } else { Err(CertificateError::UnknownIssuer) }
    }
}

impl ClientCertVerifier for AlsoVersion1 {
    fn verify_client_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        match version1(end_entity) {
            Some(certificate) => {
                Ok(self.verify(&certificate, now).map(|()| ClientCertVerified::assertion())?)
            }
            None => self.standard.verify_client_cert(end_entity, intermediates, now),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(certificate) = version1(der) else {
            return self.standard.verify_tls12_signature(message, der, signed);
        };
        let mut offered = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        if offered.any(|(_, algorithms)| has_signed(&certificate, algorithms, message, signed.signature())) {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(certificate) = version1(der) else {
            return self.standard.verify_tls13_signature(message, der, signed);
        };
        let key = public_key(&certificate).ok_or(CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.standard.root_hint_subjects()
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }
}

fn version1(der: &CertificateDer<'_>) -> Option<Certificate> {
    Certificate::from_der(der).ok().filter(|certificate| {
        let fields = certificate.tbs_certificate();
        fields.version() == Version::V1 && fields.extensions().is_none()
    })
}

fn has_signed(
    signer: &Certificate,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let Some(key) = public_key(signer) else { return false };
    RawPublicKeyEntity::try_from(&key).is_ok_and(|key| {
        algorithms.iter().any(|algorithm| key.verify_signature(*algorithm, message, signature).is_ok())
    })
}

fn public_key(certificate: &Certificate) -> Option<SubjectPublicKeyInfoDer<'static>> {
    certificate.tbs_certificate().subject_public_key_info().to_der().ok().map(Into::into)
}
