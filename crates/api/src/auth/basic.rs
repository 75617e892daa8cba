//! The users of `auth_strategy = http_basic`.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use baryon_model::Text;
use baryon_watch::digest;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tokio::sync::Mutex;

use crate::Error;

#[derive(Default)]
pub struct BasicUsers {
    users: HashMap<Text, Password>,
    /// bcrypt is slow on purpose. One check at a time keeps wrong passwords from taking every core.
    checking: Mutex<()>,
}

#[derive(Default)]
struct Password {
    bcrypt: String,
    /// Known once the right password has been seen, and from then on checked instead.
    digest: OnceLock<Text>,
}

impl BasicUsers {
    pub fn single(user: &str, password: &str) -> Self {
        let password = Password { digest: digest(password).into(), ..Password::default() };
        Self { users: [(user.into(), password)].into(), ..Self::default() }
    }

    /// Reads what `htpasswd -B` writes.
    pub fn from_file(file: &Path) -> Result<Self, Error> {
        let text = fs::read_to_string(file).map_err(|cause| Error::file(file, cause))?;
        let mut users = HashMap::new();
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim)) {
            match line.split_once(':') {
                _ if line.is_empty() || line.starts_with('#') => {}
                Some((user, hash)) if hash.parse::<bcrypt::HashParts>().is_ok() => {
                    users.insert(user.into(), Password { bcrypt: hash.into(), ..Password::default() });
                }
                _ => {
                    return Err(Error::file(file, format!("line {number} is not what `htpasswd -B` writes")));
                }
            }
        }
        if users.is_empty() {
            return Err(Error::file(file, "it names no user: add one with `htpasswd -B`"));
        }
        Ok(Self { users, ..Self::default() })
    }

    /// The user whose password is in this `Authorization` header.
    pub(super) async fn verify(self: &Arc<Self>, header: &str) -> Option<Text> {
        let (_, encoded) =
            header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
        let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
        let (user, given) = decoded.split_once(':')?;
        let password = self.users.get(user)?;
        if password.digest.get().is_none() {
            let _turn = self.checking.lock().await;
            let (attempt, hash) = (given.to_owned(), password.bcrypt.clone());
            if tokio::task::spawn_blocking(move || bcrypt::verify(attempt, &hash)).await.ok()?.ok()? {
                password.digest.get_or_init(|| digest(given));
            }
        }
        (*password.digest.get()? == digest(given)).then(|| user.into())
    }
}
