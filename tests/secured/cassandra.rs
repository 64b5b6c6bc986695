//! Cassandra's password, TLS and mutual TLS.

use crate::cluster::*;
use crate::writers::*;
use testkit::*;

#[test]
fn a_password_comes_from_a_file_or_the_environment() {
    let cluster = Cluster::hold();
    let t = cluster.table();
    both_write(&t);
    t.sandbox.configure("cassandra.password-file = 'wrong-password'");
    both_are_refused(&t, &["refuses the login", "`username`"]);

    t.sandbox.configure("cassandra = { password-file = {}, password-env = 'LASTWORD_TEST_PASSWORD' }");
    both_are_refused(&t, &["[cassandra]", "`password-env` names is not set"]);
    let with = |password| discreet(loader(&t, 7).env("LASTWORD_TEST_PASSWORD", password).run());
    with(WRONG_PASSWORD).exits(2).says(&["refuses the login"]);
    assert!(t.row(7).is_null());
    with(PASSWORD).ok();
    assert_eq!(t.value("v", 7), "file");

    t.sandbox.configure("cassandra = { username = {}, password-env = {} }");
    both_are_refused(&t, &["wants a login", "`password-env`"]);
}

#[test]
fn tls_trusts_the_named_authority_or_else_the_systems() {
    let cluster = Cluster::hold();
    let t = cluster.table();
    let trusted_by_system = || discreet(loader(&t, 7).env("SSL_CERT_FILE", "ca.pem").run());
    t.sandbox.configure("cassandra.tls.ca-file = 'ca.pem'");
    both_write(&t);
    t.sandbox.configure("cassandra.password-file = 'wrong-password'");
    both_are_refused(&t, &["refuses the login"]);

    t.sandbox.configure("cassandra = { password-file = 'password', tls.ca-file = 'stranger-ca.pem' }");
    both_are_refused(&t, &["certificate that is not trusted", "`ca-file`"]);
    trusted_by_system().exits(2).says(&["not trusted"]);
    t.sandbox.configure("cassandra.tls = true");
    both_are_refused(&t, &["certificate that is not trusted"]);
    assert!(t.row(7).is_null());
    trusted_by_system().ok();
    assert_eq!(t.value("v", 7), "file");
}

#[test]
fn a_wrong_file_is_named_by_its_setting() {
    let cluster = Cluster::hold();
    let t = cluster.table();
    let client = "certificate-file = 'client.pem', key-file";
    let pasted = String::from_utf8(AUTHORITY.issue("ada").key_and_certificates()).unwrap();
    for (tls, expected) in [
        ("ca-file = 'absent.pem'".into(), "`ca-file` names cannot be read"),
        ("ca-file = 'client.key'".into(), "`ca-file` names holds no certificate"),
        (format!("{client} = 'client.pem'"), "holds no private key"),
        (format!("{client} = 'stranger.pem'"), "is not the key of the first certificate"),
        (format!("{client} = 'client.key'"), "is encrypted; set `key-password-env`"),
        (format!("{client} = 'client.key', key-password-file = 'wrong-password'"), "does not open with its password"),
        (format!("{client} = {pasted:?}"), "`key-file` names cannot be read"),
    ] {
        for section in ["cassandra", "kafka"] {
            t.sandbox.configure(&format!("{section}.tls = {{ {tls} }}"));
            discreet(consumer(&t).run()).exits(2).says(&[&format!("[{section}]"), expected]);
            t.sandbox.configure(&format!("{section}.tls = {{}}"));
        }
    }
}

#[test]
fn a_node_with_mutual_tls_and_a_certificate_for_another_name() {
    let (cluster, strict) = (Cluster::hold(), Servers::strict_cassandra());
    let t = Table::create(&cluster.sandbox_at(&strict.address("cassandra")), "t", ID_AND_V, 1);
    both_are_refused(&t, &["takes only TLS", "`tls`"]);
    t.sandbox.configure("cassandra.tls.ca-file = 'ca.pem'");
    both_are_refused(&t, &["certificate for another name", "`check-name = false`"]);
    t.sandbox.configure("cassandra.tls = { ca-file = 'stranger-ca.pem', check-name = false }");
    both_are_refused(&t, &["certificate that is not trusted"]);

    t.sandbox.configure("cassandra.tls.ca-file = 'ca.pem'");
    both_are_refused(&t, &["wants a client certificate", "`certificate-file`"]);
    for file in ["stranger.pem", "expired.pem"] {
        t.sandbox.configure(&format!("cassandra.tls = {{ certificate-file = '{file}', key-file = '{file}' }}"));
        both_are_refused(&t, &["wants a client certificate that it trusts"]);
    }
    t.sandbox.configure(
        "cassandra.tls = { certificate-file = 'client.pem', key-file = 'client.key', key-password-file = 'password' }",
    );
    both_write(&t);
    t.sandbox.configure("cassandra.password-file = 'wrong-password'");
    both_are_refused(&t, &["refuses the login"]);

    // With too few replicas of the roles, the node can check no password. That is an outage, and no refusal.
    t.sandbox.configure("cassandra.password-file = 'password'");
    // The change may lock this session out before it has heard that the change is made.
    let alter = "ALTER KEYSPACE system_auth WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}";
    let altered = t.sandbox.cassandra.try_execute(alter).map_err(|error| error.to_string());
    assert!(altered.as_ref().err().is_none_or(|error| error.contains("Unable to perform")), "{altered:?}");
    discreet(loader(&t, 7).run()).exits(4).says(&["Unable to perform"]);
}

/// Guardrails spare a superuser, and so everybody where there are no logins.
#[test]
fn a_guardrail_on_a_value_rejects_only_its_row() {
    let cluster = Cluster::hold();
    let t = cluster.table();
    t.cql("CREATE INDEX ON t (v) USING 'sai'");
    t.topic.send([message(1), Message::json(&json!({"id": 2, "v": "v".repeat(20_000), "at": T1})), message(3)]);
    t.consume().counts(json!({"written": 2, "rejected": 1})).says(&["sai_string_term_size"]);
    assert!(t.row(2).is_null());
}
