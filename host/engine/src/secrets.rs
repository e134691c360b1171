//! Stored secrets and sign-ins, and what a sign-in means for who reads a connection.

use std::path::Path;

pub use tidegate_egress::{
    Callback, Key, Listed, Login, MAX_SECRET_BYTES, SignInError, SignInFlow, Vault, VaultError, decode_text,
    finish_refreshes,
};
use tidegate_model::{Principal, config::Connection};
use tidegate_store::ShelfWrites;

use crate::{Connector, Mirror, Result};

/// Gives a connection with no `audience` of its own to the person who signed in to it.
pub fn personalise(connection: &mut Connection, login: Option<Login>) {
    if connection.is_personal {
        connection.audience = personal_audience(login);
    }
}

pub(crate) fn personal_audience(login: Option<Login>) -> Option<Vec<Principal>> {
    Some(Vec::from_iter(login.and_then(|login| login.person)))
}

pub fn nobody_reads_warning(connection: &Connection) -> Option<String> {
    let is_unread = connection.is_personal && connection.audience.as_ref().is_some_and(Vec::is_empty);
    is_unread.then(|| {
        format!(
            "the provider did not say who signed in, so nobody reads its documents until you set `audience` in \
             [connectors.{}]",
            connection.name
        )
    })
}

impl Connector {
    pub fn sign_in(
        &self,
        connection: &Connection,
        ca_file: Option<&Path>,
    ) -> std::result::Result<SignInFlow, SignInError> {
        SignInFlow::new(&self.manifest, connection, ca_file)
    }
}

impl Mirror {
    /// Takes a sign-in along to its connection's new name. Blocks.
    pub fn rename_login(&self, old: &str, new: &str) -> Result<()> {
        let transaction = self.store.write()?;
        let Some(login) = transaction.rows().shelved::<Login>(old)? else { return Ok(()) };
        let mut writes = ShelfWrites::default();
        writes.delete::<Login>(old);
        writes.put(new, &login);
        Ok(transaction.commit_shelves(&writes)?)
    }
}
