//! The cryptography of the HTTPS clients.

/// Call this before building a client.
#[allow(deprecated, reason = "ring lacks only post-quantum key exchange")]
pub fn install() {
    // It fails only if a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}
