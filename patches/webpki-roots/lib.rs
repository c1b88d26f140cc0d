//! Takes the place of the web's certificate authorities. Zenoh adds those to `mesh.tls.ca` for every node
//! that it dials, and has no setting to leave them out.

pub const TLS_SERVER_ROOTS: &[rustls_pki_types::TrustAnchor<'static>] = &[];
