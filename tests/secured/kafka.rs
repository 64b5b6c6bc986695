//! Kafka's TLS and logins, and the properties that may not be passed through.

use crate::cluster::*;
use crate::writers::*;
use testkit::*;

const TRUSTING: &str = "kafka.tls.ca-file = 'ca.pem'";

fn login(mechanism: &str) -> String {
    format!("kafka = {{ sasl-mechanism = '{mechanism}', username = 'ada', password-file = 'password' }}")
}

fn table(cluster: &Cluster, listener: Listener, settings: &[&str]) -> Table {
    let t = cluster.table();
    t.sandbox.configure(&cluster.brokers(listener));
    settings.iter().for_each(|setting| t.sandbox.configure(setting));
    t
}

#[test]
fn tls_trusts_the_named_authority_or_else_the_systems() {
    let cluster = Cluster::hold();
    let t = table(&cluster, Listener::Tls, &[TRUSTING]);
    let trusted_by_system = || discreet(consumer(&t).env("SSL_CERT_FILE", "ca.pem").run());
    both_write(&t);

    t.topic.send([message(7)]);
    t.sandbox.configure("kafka.tls.ca-file = 'stranger-ca.pem'");
    consumer_is_refused(&t, &["certificate that is not trusted", "`ca-file`"]);
    trusted_by_system().exits(2).says(&["not trusted"]);
    t.sandbox.configure("kafka.tls = true");
    consumer_is_refused(&t, &["certificate that is not trusted"]);
    trusted_by_system().ok().counts(json!({"written": 1}));
}

#[test]
fn a_brokers_name_is_checked_unless_that_is_switched_off() {
    let cluster = Cluster::hold();
    let t = table(&cluster, Listener::Misnamed, &[TRUSTING]);
    consumer_is_refused(&t, &["for another name"]);
    t.sandbox.configure("kafka.tls.check-name = false");
    both_write(&t);
    t.sandbox.configure("kafka.tls.ca-file = 'stranger-ca.pem'");
    consumer_is_refused(&t, &["not trusted"]);
}

#[test]
fn mutual_tls_needs_a_certificate_that_the_broker_trusts() {
    let cluster = Cluster::hold();
    let t = table(&cluster, Listener::Mutual, &[TRUSTING]);
    consumer_is_refused(&t, &["wants a client certificate", "`certificate-file`"]);
    for file in ["stranger.pem", "expired.pem"] {
        t.sandbox.configure(&format!("kafka.tls = {{ certificate-file = '{file}', key-file = '{file}' }}"));
        consumer_is_refused(&t, &["wants a client certificate that it trusts"]);
    }
    t.sandbox.configure(
        "kafka.tls = { certificate-file = 'client.pem', key-file = 'client.key', key-password-file = 'password' }",
    );
    both_write(&t);
}

#[test]
fn each_sasl_mechanism_needs_the_right_password_and_a_trusted_broker() {
    let cluster = Cluster::hold();
    for mechanism in ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] {
        let t = table(&cluster, Listener::SaslTls, &[TRUSTING, &login(mechanism)]);
        both_write(&t);
        t.sandbox.configure("kafka.password-file = 'wrong-password'");
        consumer_is_refused(&t, &["refuses the login", "`username`"]);
        t.sandbox.configure("kafka = { password-file = 'password', tls.ca-file = 'stranger-ca.pem' }");
        consumer_is_refused(&t, &["not trusted"]);
    }
}

#[test]
fn a_login_works_without_tls_and_one_that_the_port_does_not_take_is_named() {
    let cluster = Cluster::hold();
    let t = table(&cluster, Listener::Sasl, &[&login("SCRAM-SHA-512")]);
    both_write(&t);
    t.sandbox.configure(&login("PLAIN"));
    consumer_is_refused(&t, &["does not offer this `sasl-mechanism`"]);
    t.sandbox.configure(&format!("{}\n{TRUSTING}", cluster.brokers(Listener::Tls)));
    consumer_is_refused(&t, &["takes no login at this port"]);
}

#[test]
fn a_broker_that_only_hangs_up_is_unreachable_and_the_error_points_to_tls_and_the_login() {
    let cluster = Cluster::hold();
    let t = cluster.table();
    let plain = format!("kafka.brokers = ['{}']\n{TRUSTING}", t.sandbox.addresses.kafka);
    let cases = [cluster.brokers(Listener::Tls), cluster.brokers(Listener::Sasl), plain];
    let runs = cases.map(|settings| {
        t.sandbox.configure(&settings);
        let own = std::fs::read(t.sandbox.folder().join("lastword.toml")).unwrap();
        consumer(&t).args(&["--config", "/dev/stdin"]).stdin(own).spawn()
    });
    for run in runs {
        discreet(run.wait()).exits(4).says(&["cannot reach Kafka", "`tls` and the login"]);
    }
}

#[test]
fn a_property_overrides_neither_the_checks_nor_what_correctness_needs() {
    let cluster = Cluster::hold();
    let t = table(&cluster, Listener::SaslTls, &[TRUSTING, &login("PLAIN")]);
    t.topic.send([message(1)]);
    for (key, value) in [
        ("enable.auto.commit", "true"),
        ("topic.auto.offset.reset", "latest"),
        ("isolation.level", "read_uncommitted"),
        ("request.required.acks", "0"),
        ("security.protocol", "sasl_plaintext"),
        ("enable.ssl.certificate.verification", "false"),
        ("ssl.endpoint.identification.algorithm", "none"),
        ("ssl.ca.location", "stranger-ca.pem"),
        ("sasl.password", WRONG_PASSWORD),
    ] {
        t.sandbox.configure(&format!("kafka.properties.'{key}' = '{value}'"));
        consumer_is_refused(&t, &[&format!("may not set `{key}`")]);
        t.sandbox.configure(&format!("kafka.properties.'{key}' = {{}}"));
    }
    assert_eq!((t.rows().len(), t.committed()), (0, vec![0]));
}

#[test]
fn no_secret_is_in_the_log_an_endpoint_or_a_dead_letter() {
    let cluster = Cluster::hold();
    let identity = "certificate-file = 'client.pem', key-file = 'client.key', key-password-env = 'KEY'";
    let rest = format!("kafka = {{ password-file = {{}}, password-env = 'KEY', tls = {{ {identity} }} }}");
    let t = table(&cluster, Listener::SaslTls, &[TRUSTING, &login("PLAIN"), &rest, "kafka.properties.debug = 'all'"]);
    t.topic.send([message(1), Message::new("{broken")]);
    let consumer = t.consumer().args(&["--listen", "127.0.0.1:0"]).env("KEY", PASSWORD).spawn();
    eventually("both are committed", || t.committed() == [2]);
    for path in ["/metrics", "/healthz", "/readyz"] {
        assert_no_secret(&consumer.get(path).1);
    }
    discreet(consumer.terminate()).ok().counts(json!({"written": 1, "rejected": 1}));
    assert_no_secret(&format!("{:?}", t.dead_letters.read()[0].headers));
    assert_no_secret(&json!(t.sandbox.cassandra.query_json("SELECT JSON * FROM lastword_state")).to_string());
}
