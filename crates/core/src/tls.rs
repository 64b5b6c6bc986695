//! What the clients that speak TLS share: the meaning of OpenSSL's errors.

/// The alerts with which servers turn down a client's certificate, or the lack of one, in OpenSSL's words.
const CLIENT_REFUSED: [&str; 7] = [
    "alert certificate required",
    "alert bad certificate",
    "alert certificate unknown",
    "alert certificate expired",
    "alert certificate revoked",
    "alert unsupported certificate",
    "alert unknown ca",
];

/// What the server of a configuration's `section` does, if an error's text shows a problem that waiting cannot fix.
pub fn refusal(error: &str, section: &str) -> Option<String> {
    let first_of = |phrases: &[&'static str]| phrases.iter().copied().find(|phrase| error.contains(phrase));
    if let Some(alert) = first_of(&CLIENT_REFUSED) {
        Some(distrust(alert, section))
    } else if let Some(alert) = first_of(&["alert handshake failure", "alert protocol version"]) {
        Some(format!(
            "refuses the handshake ({alert}); it must take TLS 1.2 or later, and may want {}",
            identity(section)
        ))
    } else {
        first_of(&["wrong version number", "packet length too long"])
            .map(|_| format!("does not speak TLS; check the port, or remove `tls` from [{section}]"))
    }
}

/// What a server does that answers a client's certificate with this alert.
pub fn distrust(alert: &str, section: &str) -> String {
    format!("wants a client certificate that it trusts ({alert}); check {}", identity(section))
}

fn identity(section: &str) -> String {
    format!("`certificate-file` and `key-file` in [{section}.tls]")
}
