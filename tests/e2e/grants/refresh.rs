//! Refresh tokens that work only once.

use super::{
    KEY, key, mirror, oauth2,
    provider::{Provider, refresh_token},
};
use crate::harness::{Mirror, assert_no_secret, wait_until};

fn granted() -> (Provider, Mirror) {
    let provider = Provider::start();
    let mut mirror = mirror(&provider.server, &oauth2(&provider.server, "refresh_token_env = 'REFRESH'"));
    mirror.env.insert("REFRESH", refresh_token(1));
    (provider, mirror)
}

#[test]
fn a_check_and_a_sync_at_once_spend_a_single_use_token_once_and_a_restart_uses_its_successor() {
    let (provider, mirror) = granted();
    // The provider answers nobody until both commands want a token.
    let held = provider.state();
    let check = mirror.spawn_as("check", &["connector", "check"]);
    wait_until("the check has sent its token", || !provider.server.asked().is_empty());
    let sync = mirror.spawn_as("sync", &["connector", "run", "-vv", "--record", "run.har"]);
    wait_until("the sync waits its turn", || {
        std::fs::read_to_string(mirror.file("syncstderr")).unwrap().contains("waiting for a turn at the vault")
    });
    drop(held);
    mirror.finish_as("check", check).exits(0);
    mirror.finish_as("sync", sync).exits(0);
    assert_eq!(provider.state().spent, [1]);

    provider.state().access = 0;
    mirror.sync();
    assert_eq!(provider.state().spent, [1, 2]);
    assert_eq!(mirror.cat("doc"), "text");
    mirror.assert_settled();
    assert_no_secret(&mirror.file(""));
}

#[test]
fn a_revoked_grant_asks_for_authorisation_and_the_operators_new_token_replaces_it() {
    let (provider, mut mirror) = granted();
    mirror.run(&[]).exits(0);
    provider.state().current = 0;
    provider.state().access = 0;
    mirror.command(&["connector", "check"]).exits(1).says("authorise the application again").says("variable REFRESH");
    assert_eq!(provider.state().spent, [1, 2]);

    provider.state().current = 10;
    mirror.env.insert("REFRESH", refresh_token(10));
    mirror.run(&[]).exits(0);
    assert_eq!(provider.state().spent, [1, 2, 10]);
    mirror.assert_settled();
    assert_no_secret(&mirror.file(""));
}

#[test]
fn without_the_right_key_no_token_is_spent() {
    let (provider, mut mirror) = granted();
    mirror.env.remove(KEY);
    mirror.run(&[]).exits(2).says("TIDEGATE_SECRET_KEY is not set");
    assert!(provider.server.asked().is_empty());
    mirror.env.insert(KEY, key("a"));
    mirror.run(&[]).exits(0);
    mirror.env.insert(KEY, key("b"));
    mirror.run(&[]).exits(2).says("is not the one");
    assert_eq!(provider.state().spent, [1]);
}
