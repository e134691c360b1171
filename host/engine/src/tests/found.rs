//! Faults that the model test found, each in the smallest story that shows it.

use std::sync::Arc;

use tidegate_model::{
    Principal,
    access::Access,
    contract::{Cadence, Change, Failure},
    rows::RunMode::{Access as AccessOnly, Changes, Full},
};

use super::{Rig, connection, email, scripted::*};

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
