//! TLS and the login, and telling a cluster that turns lastword away from one that is down.

use std::io::Read;
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use lastword_core::config::{CassandraSettings, Identity};
use lastword_core::error::{Code, Error, Result};
use lastword_core::tls;
use openssl::error::ErrorStack;
use openssl::ssl::{SslConnector, SslConnectorBuilder, SslMethod, SslVerifyMode, SslVersion};
use openssl::x509::store::X509StoreBuilder;
use openssl::x509::{X509, X509VerifyResult};
use scylla::client::session::{OpenSsl010Config, Session};
use scylla::client::session_builder::SessionBuilder;
use scylla::errors::{
    ConnectionError, ConnectionPoolError, ConnectionSetupRequestErrorKind as Setup, DbError, MetadataError,
    NewSessionError,
};

/// OpenSSL's `X509_V_ERR_IP_ADDRESS_MISMATCH`.
const OTHER_ADDRESS: i32 = 64;

const DEFAULT_PORT: u16 = 9042;
const LISTEN_TIME: Duration = Duration::from_secs(5);

/// Why a node's certificate was first refused. The driver's own error does not say.
type CertificateError = Arc<OnceLock<X509VerifyResult>>;

/// The TLS and login settings of one attempt to connect, and the diagnosis of its failure.
pub(super) struct Security<'a> {
    settings: &'a CassandraSettings,
    certificate_error: CertificateError,
}

impl<'a> Security<'a> {
    pub fn new(settings: &'a CassandraSettings) -> Self {
        Self { settings, certificate_error: CertificateError::default() }
    }

    /// Reads the password and the certificates.
    pub fn apply(&self, mut builder: SessionBuilder) -> Result<SessionBuilder> {
        if let Some((username, password)) = self.settings.login()? {
            builder = builder.user(username, password.read()?.expose());
        }
        let Some(tls) = &self.settings.tls else { return Ok(builder) };
        let context = connector(tls.authorities()?, tls.identity()?).map_err(|error| {
            Error::new(Code::Tls, format!("OpenSSL does not take the files of `tls`: {error}")).caused_by(error)
        })?;
        Ok(builder.tls_context(Some(self.watch(context, tls.check_name))))
    }

    /// Explains a failure to connect if the cluster has refused us. Returns `None` if it is merely down. `plain` is the
    /// builder before [`Self::apply`].
    pub async fn refusal(&self, error: &NewSessionError, plain: SessionBuilder) -> Option<Error> {
        let refusal = match self.distrusted().or_else(|| refusal(last_attempt(error)?)) {
            None if self.settings.tls.is_none() && hung_up(error) && self.offers_tls(plain).await => {
                "takes only TLS; set `tls` in [cassandra]".into()
            }
            None => self.listen_for_alert().await?,
            Some(refusal) => refusal,
        };
        Some(self.error(&refusal))
    }

    /// Reports discovered nodes whose certificates were refused. It is an error only if no node is connected.
    pub fn check_nodes(&self, session: &Session) -> Result<()> {
        let Some(refusal) = self.distrusted() else { return Ok(()) };
        if !session.get_cluster_state().get_nodes_info().iter().any(|node| node.is_connected()) {
            return Err(self.error(&refusal));
        }
        tracing::warn!("a node of Cassandra is not used, as it {refusal}");
        Ok(())
    }

    fn watch(&self, mut context: SslConnectorBuilder, check_name: bool) -> OpenSsl010Config {
        let first_error = self.certificate_error.clone();
        context.set_verify_callback(SslVerifyMode::PEER, move |is_valid, chain| {
            let passes = is_valid || (!check_name && chain.error().as_raw() == OTHER_ADDRESS);
            if !passes {
                first_error.get_or_init(|| chain.error());
            }
            passes
        });
        OpenSsl010Config::new(context)
    }

    fn distrusted(&self) -> Option<String> {
        self.certificate_error.get().map(|cause| match cause.as_raw() {
            OTHER_ADDRESS => "shows a certificate for another name; a node's certificate must list its IP address, \
                              unless [cassandra.tls] has `check-name = false`"
                .into(),
            _ => format!("shows a certificate that is not trusted ({cause}); check `ca-file` in [cassandra.tls]"),
        })
    }

    /// Under TLS 1.3 a node turns a client's certificate down after the handshake. The driver writes at once, and
    /// may fail on that before it has read why. So this shakes hands with the first node, and then only listens.
    async fn listen_for_alert(&self) -> Option<String> {
        let (tls, node) = (self.settings.tls.as_ref()?, self.settings.nodes.first()?.clone());
        let connector = connector(tls.authorities().ok()?, tls.identity().ok()?).ok()?.build();
        let listen = move || {
            let address = node.to_socket_addrs().or_else(|_| (&*node, DEFAULT_PORT).to_socket_addrs()).ok()?.next()?;
            let socket = TcpStream::connect_timeout(&address, LISTEN_TIME).ok()?;
            socket.set_read_timeout(Some(LISTEN_TIME)).ok()?;
            let unnamed = connector.configure().ok()?.use_server_name_indication(false).verify_hostname(false);
            match unnamed.connect("", socket) {
                Ok(mut stream) => stream.read(&mut [0]).err().map(|error| error.to_string()),
                Err(error) => Some(error.to_string()),
            }
        };
        let alert = tokio::task::spawn_blocking(listen).await.ok()??;
        // Cassandra's TLS library sometimes reports a refused certificate as an internal error.
        tls::refusal(&alert, "cassandra").or_else(|| {
            alert.contains("alert internal error").then(|| tls::distrust("alert internal error", "cassandra"))
        })
    }

    /// Whether the node speaks TLS. The handshake trusts no authority, so it ends at the node's certificate, before any
    /// login.
    async fn offers_tls(&self, plain: SessionBuilder) -> bool {
        let Ok(context) = connector(Some(Vec::new()), None) else { return false };
        plain.tls_context(Some(self.watch(context, true))).build().await.is_err()
            && self.certificate_error.get().is_some()
    }

    fn error(&self, refusal: &str) -> Error {
        Error::new(Code::CassandraRefuses, format!("Cassandra at {} {refusal}", self.settings.nodes.join(", ")))
    }
}

fn connector(authorities: Option<Vec<X509>>, identity: Option<Identity>) -> Result<SslConnectorBuilder, ErrorStack> {
    let mut context = SslConnector::builder(SslMethod::tls_client())?;
    context.set_min_proto_version(Some(SslVersion::TLS1_2))?;
    if let Some(authorities) = authorities {
        let mut trusted = X509StoreBuilder::new()?;
        authorities.into_iter().try_for_each(|authority| trusted.add_cert(authority))?;
        context.set_cert_store(trusted.build());
    }
    if let Some(Identity { certificate, intermediates, key }) = identity {
        context.set_certificate(&certificate)?;
        intermediates.into_iter().try_for_each(|link| context.add_extra_chain_cert(link))?;
        context.set_private_key(&key)?;
    }
    Ok(context)
}

fn last_attempt(error: &NewSessionError) -> Option<&ConnectionError> {
    match error {
        NewSessionError::MetadataError(MetadataError::ConnectionPoolError(ConnectionPoolError::Broken {
            last_connection_error,
        })) => Some(last_connection_error),
        _ => None,
    }
}

fn hung_up(error: &NewSessionError) -> bool {
    matches!(last_attempt(error), Some(ConnectionError::ConnectionSetupRequestError(setup))
        if matches!(setup.error, Setup::BrokenConnection(_)))
}

fn refusal(error: &ConnectionError) -> Option<String> {
    match error {
        ConnectionError::ConnectionSetupRequestError(setup) => login_refusal(&setup.error),
        _ => None,
    }
    .or_else(|| tls::refusal(&error.to_string(), "cassandra"))
}

fn login_refusal(error: &Setup) -> Option<String> {
    match error {
        Setup::MissingAuthentication => {
            Some("wants a login; set `username`, and `password-env` or `password-file`, in [cassandra]".into())
        }
        // A node that cannot reach the replicas of `system_auth` answers with the same code.
        Setup::DbError(DbError::AuthenticationError, text) if !text.contains("Unable to perform") => {
            Some(format!("refuses the login: {text}; check `username` and its password in [cassandra]"))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_that_the_node_cannot_look_up_is_an_outage() {
        let answer = |text: &str| login_refusal(&Setup::DbError(DbError::AuthenticationError, text.into()));
        assert!(answer("Provided username ada and/or password are incorrect").is_some());
        assert_eq!(answer("Unable to perform authentication: Cannot achieve consistency level LOCAL_QUORUM"), None);
    }
}
