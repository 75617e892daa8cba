//! What Baryon's own clients trust. A server of its own plays the other service.

use std::process::Command;

use baryon_lab::{Server, output_of};
use baryon_openstack::https::{self, Trust};

use crate::BARYON;

#[tokio::test]
async fn a_self_signed_certificate_is_trusted_if_it_is_named_and_fits_the_host() {
    let (dir, server) =
        (tempfile::tempdir().unwrap(), tokio::task::spawn_blocking(|| Server::builder(BARYON).start()));
    let server = server.await.unwrap();
    let path = |name: &str, extension| dir.path().join(name).with_extension(extension);
    for (name, ip) in [("own", server.address().ip().to_string()), ("misnamed", "192.0.2.1".into())] {
        let mut openssl = Command::new("openssl");
        openssl
            .args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test".split(' '));
        openssl.args(["-addext", &format!("subjectAltName=IP:{ip}")]);
        output_of(openssl.arg("-keyout").arg(path(name, "key")).arg("-out").arg(path(name, "pem")));
    }
    for (shown, named, is_trusted) in
        [("own", "own", true), ("own", "misnamed", false), ("misnamed", "misnamed", false)]
    {
        let (certificate, key) = (path(shown, "pem"), path(shown, "key"));
        let (certificate, key) = (certificate.display(), key.display());
        server.add_config(&format!(
            "[DEFAULT]\nuse_ssl = true\n[ssl]\ncert_file = {certificate}\nkey_file = {key}"
        ));
        std::thread::scope(|scope| drop(scope.spawn(|| server.restart())));
        let client = https::client(Trust::File(&path(named, "pem"))).unwrap().no_proxy().build().unwrap();
        let answer = client.get(format!("https://{}/", server.address())).send().await;
        assert_eq!(answer.is_ok(), is_trusted, "{shown} with {named}: {answer:?}");
    }
    tokio::task::spawn_blocking(|| drop(server)).await.unwrap();
}
