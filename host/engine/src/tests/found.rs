//! Faults that the model test found, each in the smallest story that shows it.

use std::sync::Arc;

use tidegate_model::{
    Principal,
    access::Access,
    contract::{Cadence, Change, Failure},
    rows::RunMode::{Access as AccessOnly, Changes, Full},
};

use super::{Rig, connection, email, scripted::*, syncing::gate};

/// A rig whose one connection has the feeds `a` and `b`.
fn two_feeds() -> (Rig, Arc<Scripted>) {
    let mut rig = Rig::new([connection("a")]);
    rig.config[0].scope = vec!["a".into(), "b".into()];
    (rig, Scripted::new())
}

fn ida() -> Access {
    only([email("ida")])
}

#[tokio::test]
async fn a_move_to_a_feed_that_is_failing_is_no_delete() {
    let (rig, source) = two_feeds();
    rig.run(0, source.then_in("a", [document("moved", ida()), document("deleted", ida())]), Changes).await;

    source.then_in("a", ["moved", "deleted"].map(|id| Change::ItemRemoved(id.into())));
    source.script().pages_of.insert("b", [Err(Failure::Transient("500".into()))].into());
    assert_eq!(rig.run(0, source.clone(), Changes).await.stats.deleted, 0);
    assert!(rig.read_by(email("ida")).is_empty(), "both are hidden meanwhile");

    assert_eq!(rig.run(0, source.then_in("b", [document("moved", ida())]), Changes).await.stats.deleted, 1);
    assert_eq!(rig.read_by(email("ida")), ["moved"]);
    assert_eq!(source.script().fetched.len(), 2, "nothing was downloaded again");
}

#[tokio::test]
async fn a_refused_feed_holds_back_no_delete() {
    let (rig, source) = two_feeds();
    rig.run(0, source.then_in("a", [document("doc", ida())]), Changes).await;
    source.script().pages_of.insert("b", [Err(Failure::Forbidden("403".into()))].into());
    assert_eq!(rig.run(0, source.then_in("a", [Change::ItemRemoved("doc".into())]), Changes).await.stats.deleted, 1);
}

#[tokio::test]
async fn a_person_restored_after_a_full_listing_gets_their_groups_back() {
    let (mut rig, source) = two_feeds();
    (rig.config[0].directory, source.script().cadence) = (true, Some(Cadence::Permissions));
    let [user, group] = ["user", "group"].map(|id| Principal::AadOid(id.into()));
    let (present, joined) = (Change::Person(person(user.clone(), &["ida"])), member(user.clone(), group.clone()));
    source.then_in("a", [present.clone()]).then_in("b", [joined.clone()]);
    rig.run(0, source.clone(), Changes).await;
    rig.run(0, source.clone(), Full).await;

    // The groups' changes say nothing of the return. Only a listing of everything has the membership.
    source.script().everything = vec![joined];
    rig.run(0, source.then_in("a", [present]), AccessOnly).await;
    rig.run(0, source.clone(), AccessOnly).await;
    let edges = rig.reader().person("default", &user).unwrap().edges;
    assert_eq!(Vec::from_iter(edges.into_iter().map(|edge| edge.principal)), [group]);
}

/// A file if its name has a dot, else a folder. `path` is below the site's address.
fn at(id: &str, parent: Option<&str>, path: &str) -> Change {
    let name = path.rsplit('/').next().unwrap();
    let mut item = item(id, parent, name.contains('.').then_some("1"), ida());
    (item.meta.name, item.meta.source_url) = (name.replace("%20", " "), Some(format!("https://site.example/{path}")));
    listed(item)
}

fn urls(rig: &Rig) -> Vec<String> {
    let urls = rig.records(None).into_iter().filter_map(|record| record.source_meta.source_url);
    let mut paths = Vec::from_iter(urls.map(|url| url.replace("https://site.example/", "")));
    paths.sort();
    paths
}

#[tokio::test]
async fn a_url_from_before_its_folder_was_first_listed_follows_the_folder_and_no_other_url_does() {
    let (rig, source) = (Rig::new([connection("a")]), Scripted::new());
    let others = ["docs/new/-/blob/b.txt", "docs/viewer.aspx", "downloads/7/c.txt"];
    let mut viewer = item("viewer", Some("folder"), Some("1"), ida());
    viewer.meta.source_url = Some(format!("https://site.example/{}", others[1]));
    let files = [at("a", Some("folder"), "docs/old/a%20a.txt"), listed(viewer)];
    let more = [at("b", Some("folder"), others[0]), at("c", Some("folder"), others[2])];
    source.script().pages.push_back(Ok((page(true), files.into_iter().chain(more).collect())));
    rig.run(0, source.then([at("top", None, "docs"), at("folder", Some("top"), "docs/new")]), Changes).await;
    assert_eq!(urls(&rig), [others[0], "docs/new/a%20a.txt", others[1], others[2]]);
}

#[tokio::test]
async fn a_file_under_a_folder_that_was_never_listed_goes_when_a_folder_above_that_does() {
    let (rig, source) = (Rig::new([connection("a")]), Scripted::new());
    rig.run(0, source.then([at("top", None, "top"), at("file", Some("unlisted"), "top/unlisted/a.txt")]), Changes)
        .await;
    assert_eq!(rig.read_by(email("ida")), ["file"]);
    rig.run(0, source.then([Change::ItemRemoved("top".into())]), Changes).await;
    assert!(rig.records(None).is_empty());
}

#[tokio::test]
async fn a_move_that_is_undone_before_it_was_announced_makes_no_version() {
    let (rig, source) = (Rig::new([connection("a")]), Scripted::new());
    let home = || at("file", None, "a.txt");
    rig.run(0, source.then([home()]), Changes).await;
    source.script().pages.push_back(Ok((page(true), vec![at("file", Some("unlisted"), "unlisted/a.txt")])));
    rig.run(0, source.then([home()]), Changes).await;
    assert_eq!((rig.last_seq(), urls(&rig)), (1, vec!["a.txt".into()]));

    let mut edited = item("file", None, Some("1"), ida());
    (edited.meta.name, edited.meta.source_url) = ("a.txt".into(), Some("https://site.example/b.txt".into()));
    rig.run(0, source.then([listed(edited)]), Changes).await;
    assert_eq!((rig.last_seq(), urls(&rig)), (2, vec!["b.txt".into()]));
}

#[tokio::test]
async fn permissions_that_were_asked_for_before_a_move_do_not_hold_after_it() {
    let (rig, source) = (Rig::new([connection("a")]), Scripted::new());
    let file = |parent| listed(item("file", Some(parent), Some("1"), Access::Deferred));
    source.script().access.insert("file".into(), Ok(ida()));
    rig.run(0, source.then([at("open", None, "open"), at("board", None, "board"), file("open")]), Changes).await;

    let (reached, open) = gate(&source);
    let moving = async {
        reached.notified().await;
        source.script().access.insert("file".into(), Err(Failure::Transient("500".into())));
        rig.run(0, source.then([file("board")]), Changes).await;
        open.notify_one();
    };
    tokio::join!(rig.run(0, source.clone(), AccessOnly), moving);
    assert!(rig.read_by(email("ida")).is_empty());
}

#[tokio::test]
async fn a_run_goes_by_a_filter_that_the_other_lane_has_brought_in() {
    let (rig, source) = (Rig::new([connection("a")]), Scripted::new());
    source.script().access.insert("secret".into(), Ok(ida()));
    let (mut newer, (reached, open)) = (rig.config[0].clone(), gate(&source));
    newer.filters.exclude = vec!["secret".into()];
    let reconfigure = async {
        reached.notified().await;
        let options = crate::RunOptions { mode: AccessOnly, ..Default::default() };
        super::prepared(&newer, source.clone()).run(&rig.mirror, options).await.unwrap();
        open.notify_one();
    };
    tokio::join!(rig.run(0, source.then([document("secret", Access::Deferred)]), Changes), reconfigure);
    assert_eq!(rig.last_seq(), 0);
}
