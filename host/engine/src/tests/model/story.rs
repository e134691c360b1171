//! What a seed decides: who does what at the source, which runs start, and what befalls them.

use std::fmt;

use proptest::{collection::vec, option, prelude::*, sample::select};
use tidegate_model::rows::RunMode;

use super::{
    line::Mishap,
    world::{Edit, Style},
};

#[derive(Clone, Debug)]
pub struct Story {
    pub style: Style,
    /// Content runs refresh all permissions too, and so contend with access runs for the directory's feeds.
    pub is_eager: bool,
    /// What was done before the first run.
    pub past: Vec<Edit>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Edit(Edit),
    Exclude(bool),
    /// Starts a run, lets all processes that are awake take turns, and then has `fate` befall the run.
    Run {
        mode: RunMode,
        mishaps: Vec<Mishap>,
        turns: u8,
        order: u8,
        fate: Fate,
    },
    /// The processes that stalled go on, with whatever they had in flight.
    Wake,
    /// Prunes all history, without waiting for whatever is in flight.
    Prune,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// All that are awake come to their end.
    Finish,
    /// It goes on during later steps.
    Overlap,
    Stop,
    Kill,
    /// It is killed with a pack on disk that no commit names yet.
    KillAfterPack,
    /// It stands still, and its lease runs out.
    Stall,
    /// The same, between a pack and its commit.
    StallAfterPack,
    /// The store is pruned between its pack and its commit.
    PruneAfterPack,
    /// Its next commit fails, and may have landed all the same.
    FailCommit {
        lands: bool,
    },
}

impl fmt::Display for Story {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "  {:?}, eager: {}, after {:?}", self.style, self.is_eager, self.past)?;
        self.steps.iter().try_for_each(|step| write!(f, "\n  {step:?}"))
    }
}

fn growth() -> impl Strategy<Value = Edit> {
    prop_oneof![3 => (0..16_u8).prop_map(Edit::AddFile), 2 => (0..16_u8).prop_map(Edit::AddFolder)]
}

fn edit() -> impl Strategy<Value = Edit> {
    let pick = || 0..16_u8;
    prop_oneof![
        5 => growth(),
        3 => pick().prop_map(Edit::Write),
        2 => (pick(), any::<bool>()).prop_map(|(node, is_excluded)| Edit::Rename(node, is_excluded)),
        6 => (pick(), pick()).prop_map(|(node, folder)| Edit::Move(node, folder)),
        6 => (pick(), option::weighted(0.8, 0..32_u8)).prop_map(|(node, readers)| Edit::Share(node, readers)),
        2 => pick().prop_map(Edit::Delete),
        1 => Just(Edit::Restore),
        3 => (0..5_u8, 0..2_u8).prop_map(|(member, group)| Edit::JoinOrLeave(member, group)),
        2 => (0..2_u8).prop_map(Edit::DeleteOrRestorePerson),
        1 => Just(Edit::ExpireCursors),
    ]
}

fn mishap() -> impl Strategy<Value = Mishap> {
    use Mishap::*;
    prop_oneof![
        30 => Just(Nothing),
        8 => edit().prop_map(Edit),
        5 => Just(Fail),
        8 => select(&[Stall, AnswerLate, Cut, Refuse]),
        1 => select(&[Throttle, ExpireToken]),
    ]
}

fn step() -> impl Strategy<Value = Step> {
    use {Fate::*, RunMode::*};
    let mode = select(&[Changes, Changes, Changes, Changes, Full, Access, Access]);
    let fate = prop_oneof![
        3 => Just(Finish),
        3 => Just(Overlap),
        4 => select(&[Kill, Kill, KillAfterPack, Stall, Stall, StallAfterPack]),
        2 => select(&[Stop, PruneAfterPack, FailCommit { lands: false }, FailCommit { lands: true }]),
    ];
    let run = (mode, vec(mishap(), 0..20), 0..50_u8, any::<u8>(), fate);
    prop_oneof![
        20 => edit().prop_map(Step::Edit),
        1 => any::<bool>().prop_map(Step::Exclude),
        2 => Just(Step::Wake),
        1 => Just(Step::Prune),
        9 => run.prop_map(|(mode, mishaps, turns, order, fate)| Step::Run { mode, mishaps, turns, order, fate }),
    ]
}

pub fn any_story() -> impl Strategy<Value = Story> {
    let style = select(&[Style::Listed, Style::Hierarchical, Style::PerItem, Style::Snapshot]);
    (vec(step(), 0..60), vec(growth(), 0..14), style, any::<bool>()).prop_map(|(steps, past, style, is_eager)| Story {
        style,
        is_eager,
        past,
        steps,
    })
}
