use tidegate_model::{
    config::Connection,
    contract::Request,
    manifest::{Manifest, Policy, Revealed},
};
use tidegate_sim::{Effect, Fault, Kind, slack::sample};

use super::{Workspace, document};
use crate::harness::{Mirror, count, ida, omar};

#[test]
fn ten_channels_of_a_thousand_threads_and_a_hundred_files_keep_to_their_budget() {
    let workspace = Workspace::new();
    let shape = sample::Shape { threads: 1000, replies: 2, lone: 0, file_size: Some(100), days: 0 };
    let sample::Filled { scope, documents, .. } = sample::fill(&workspace.slack, shape);
    let scope = Vec::from_iter(scope.iter().map(String::as_str));
    let mirror = Mirror::new(&workspace.config_for(&scope, "access_interval_minutes = 0.0001"));
    let first = mirror.sync();
    assert_eq!((first.ingested, first.requests), (1100, 1123));
    for record in mirror.records() {
        assert_eq!(record.content_hash, documents[record.path().rsplit('/').next().unwrap()].blake3());
    }
    assert_eq!(mirror.sync().requests, 23);
    assert_eq!(workspace.slack.wire.log().len(), 1123 + 23);
}

#[test]
fn a_long_list_of_people_is_not_read_for_the_sake_of_names() {
    let workspace = Workspace::new();
    workspace.slack.set_page_size(1);
    workspace.days_ago(2, || workspace.general.post(&ida(), "Known"));
    let mirror = workspace.synced("");
    mirror.sync();
    assert_eq!(count(&workspace.slack.wire.take_log(), Kind::Groups), 0);

    let news = workspace.general.post(&omar(), "News");
    mirror.sync();
    assert_eq!(document(&mirror, &news)["messages"][0]["author"], "Omar Haddad");
    assert_eq!(count(&workspace.slack.wire.take_log(), Kind::Groups), 3 + 1);
}

#[test]
fn throttling_is_waited_out() {
    let workspace = Workspace::new();
    workspace.general.post(&ida(), "Hello");
    for kind in [Kind::Listing, Kind::Members] {
        workspace.slack.wire.inject(Fault::new(kind, Effect::Throttle(1)).times(1));
    }
    assert_eq!(workspace.synced("").seen_by(&ida().email).len(), 1);
}

#[test]
fn the_manifest_refuses_the_gets_that_write() {
    let manifest = Manifest::parse(include_str!("../../../guests/slack/manifest.toml")).unwrap();
    let policy = Policy::new(&manifest, &manifest.bases(&Connection::new("slack", "acme")).unwrap(), &["*".into()]);
    let grants = |endpoint: &str, url: &str| {
        let request =
            Request { endpoint: endpoint.into(), url: url.into(), headers: Vec::new(), subject: None, reuse: false };
        policy.grant(&request, &Revealed::default()).is_ok()
    };
    assert!(grants("api", "/api/conversations.history?channel=C1") && grants("files", "/files-pri/T1-F1/a.txt"));
    let refused = [
        "auth.revoke",
        "apps.uninstall",
        "chat.delete?channel=C1&ts=1.0",
        "chat.postMessage?channel=C1&text=a",
        "conversations.join?channel=C1",
        "conversations.mark?channel=C1&ts=1.0",
        "files.remote.share",
        "files.sharedPublicURL",
        "views.publish",
        "users.deletePhoto",
        "admin.emoji.remove",
        "auth.test/../auth.revoke",
        "auth.test?token=xoxb-other",
        "conversations.list?types=im,mpim",
    ];
    for method in refused {
        for endpoint in ["api", "files"] {
            assert!(!grants(endpoint, &format!("/api/{method}")), "{endpoint}: {method}");
        }
    }
    assert!(!grants("files", "/files-pri/../api/auth.revoke"));
}
