//! A schema registry behind TLS.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use apache_avro::types::Value as Avro;
use openssl::ssl::{SslAcceptor, SslMethod};

use crate::certificates::Credential;
use crate::cluster::*;
use crate::writers::*;
use testkit::*;

/// Puts TLS in front of a registry until the tests end, and gives the URL.
fn behind_tls(registry: &Registry, credential: &Credential) -> String {
    let mut acceptor = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server()).unwrap();
    acceptor.set_certificate(&credential.chain[0]).unwrap();
    acceptor.set_private_key(&credential.key).unwrap();
    let (acceptor, behind) = (acceptor.build(), registry.address.clone());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let serve = move |socket: TcpStream| -> io::Result<()> {
        let mut client = BufReader::new(acceptor.accept(socket).map_err(io::Error::other)?);
        let mut request = String::new();
        while !request.ends_with("\r\n\r\n") && client.read_line(&mut request)? > 0 {}
        let mut registry = TcpStream::connect(&behind)?;
        registry.write_all(request.as_bytes())?;
        io::copy(&mut registry, client.get_mut()).map(drop)
    };
    std::thread::spawn(move || listener.incoming().for_each(|socket| drop(socket.and_then(&serve))));
    url
}

#[test]
fn a_certificate_that_is_not_trusted_stops_the_consumer_and_makes_no_dead_letter() {
    let (cluster, registry) = (Cluster::hold(), Registry::start());
    let t = cluster.table();
    let fields = [("id", "int"), ("v", "string"), ("at", "string")].map(|(name, ty)| json!({"name": name, "type": ty}));
    let schema = json!({"type": "record", "name": "Row", "fields": fields});
    let row = Avro::Record(vec![("id".into(), 1.into()), ("v".into(), "x".into()), ("at".into(), T1.into())]);
    t.topic.send([Message::new(Registry::frame(registry.register("t-value", &schema, &[]), &schema, row))]);
    t.configure("stream.format = 'avro'");
    registry.require_login("ada", PASSWORD);
    t.sandbox.configure("kafka = { registry-username = 'ada', registry-password-file = 'password' }");

    let sound = behind_tls(&registry, &AUTHORITY.issue("127.0.0.1"));
    t.sandbox.configure(&format!("kafka.registry = '{sound}'"));
    discreet(consumer(&t).env("SSL_CERT_FILE", "stranger-ca.pem").run()).exits(2).says(&["not trusted"]);
    t.sandbox.configure("kafka.registry-ca-file = 'ca.pem'");
    for (url, words) in [
        (behind_tls(&registry, &STRANGER.issue("127.0.0.1")), ["not trusted", "`registry-ca-file`"]),
        (behind_tls(&registry, &AUTHORITY.issue_expired("127.0.0.1")), ["not trusted", "expired"]),
        (behind_tls(&registry, &AUTHORITY.issue("localhost")), ["for another name", "`registry`"]),
        (format!("https://{}", registry.address), ["does not speak TLS", "`registry`"]),
    ] {
        t.sandbox.configure(&format!("kafka.registry = '{url}'"));
        consumer_is_refused(&t, &[&format!("the schema registry at {url}"), words[0], words[1]]);
    }
    assert_eq!(registry.requests(), [""; 0], "the password was sent to a registry that is not trusted");

    t.sandbox.configure(&format!("kafka = {{ registry = '{sound}', registry-password-file = 'wrong-password' }}"));
    consumer_is_refused(&t, &["refuses the login"]);
    assert_eq!((t.rows().len(), t.committed(), t.dead_letters.read().len()), (0, vec![0], 0));

    t.sandbox.configure("kafka.registry-password-file = 'password'");
    discreet(consumer(&t).run()).ok().counts(json!({"written": 1, "rejected": 0}));
    assert_eq!(t.value("v", 1), "x");
}
