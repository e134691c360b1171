//! Filled workspaces: Acme's, and the one that request budgets and benchmarks are stated for.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{Channel, Role, Slack, user_id};
use crate::{Content, graph::User};

/// Acme's connection, with these `auth` and `endpoints` lines.
pub fn connection(lines: &str) -> String {
    format!("[connectors.slack.acme]\nenabled = true\nscope = [\"#general\", \"#harbour\"]\n{lines}")
}

pub struct AcmeChat {
    pub slack: Slack,
    general: Channel,
    launch: String,
    engineer: User,
}

impl AcmeChat {
    pub fn start([ida, mei, omar, kai]: [User; 4]) -> AcmeChat {
        let slack = Slack::start();
        [&ida, &mei, &omar].iter().for_each(|user| slack.set_role(user, Role::Member));
        slack.set_role(&kai, Role::SingleChannelGuest);

        let general = slack.add_channel("general");
        general.set_members(&[ida.clone(), omar.clone()]);
        let launch = general.post(&ida, &format!("<@{}> when can we show the P-300 to customers?", user_id(&omar)));
        let answer = general.reply(&launch, &omar, "Once it passes the pressure test. The last results are attached.");
        general.attach(&answer, "Pressure test.csv", "bar,hours,leaks\n10,200,0\n12,200,1\n");

        let harbour = slack.add_channel("harbour");
        harbour.set_private(true);
        harbour.set_members(&[ida.clone(), kai.clone()]);
        let lease = harbour.post(&ida, "Does the foundry's lease survive a change of owner?");
        harbour.reply(&lease, &kai, "Only with the landlord's consent. I will ask for it this week.");
        AcmeChat { slack, general, launch, engineer: omar }
    }

    /// A thread gains a reply.
    pub fn change(&self) {
        self.general.reply(&self.launch, &self.engineer, "The seal leaked again, so the launch moves to June.");
    }
}

pub struct Shape {
    pub threads: usize,
    /// In each thread.
    pub replies: usize,
    /// How many messages with no reply follow each thread.
    pub lone: usize,
    /// Of the file that every tenth thread has.
    pub file_size: Option<u64>,
    /// The threads are spread evenly over this many days, which end now.
    pub days: i64,
}

pub struct Filled {
    pub scope: Vec<String>,
    /// What each document must hold, by its name.
    pub documents: BTreeMap<String, Content>,
    /// Each message's text, by its `ts`.
    pub texts: BTreeMap<String, String>,
    /// No message is older.
    pub since: Timestamp,
}

/// Adds 200 people, and 10 channels among which the threads are dealt evenly.
pub fn fill(slack: &Slack, shape: Shape) -> Filled {
    let person = |number| User::new(&format!("Person {number}"), &format!("person{number}@acme.example"));
    let people = Vec::from_iter((0..200).map(person));
    people.iter().for_each(|user| slack.set_role(user, Role::Member));
    let channels = Vec::from_iter((0..10).map(|number| slack.add_channel(&format!("team-{number}"))));
    channels.iter().zip(people.chunks(20)).for_each(|(channel, members)| channel.set_members(members));

    let span = SignedDuration::from_hours(24 * shape.days);
    let (since, mut documents, mut texts) = (Timestamp::now() - span, BTreeMap::new(), BTreeMap::new());
    for number in 0..shape.threads {
        let channel = &channels[number % channels.len()];
        slack.set_clock(Some(since + span.mul_f64(number as f64 / shape.threads as f64)));
        let mut converse = |topic: usize, replies: usize| {
            let (mut root, mut messages) = (None::<String>, Vec::new());
            for turn in 0..=replies {
                let user = &people[(number + topic + turn) % people.len()];
                let text = format!("Message {turn} on topic {number}.{topic}, which is about as long as most are.");
                let ts = channel.write(root.as_deref(), json!({ "user": user_id(user), "text": text }));
                messages.push(format!(
                    r#"{{"author":"{}","authorEmail":"{}","ts":"{ts}","text":"{text}"}}"#,
                    user.name, user.email
                ));
                texts.insert(ts.clone(), text);
                root.get_or_insert(ts);
            }
            let (id, root, messages) = (&channel.id, root.unwrap(), messages.join(","));
            let document = format!(r#"{{"channel":"{id}","threadTs":"{root}","messages":[{messages}]}}"#);
            documents.insert(format!("{root}.json"), document.into());
            root
        };
        let root = converse(0, shape.replies);
        for topic in 1..=shape.lone {
            converse(topic, 0);
        }
        if let Some(size) = shape.file_size.filter(|_| number / channels.len() % 10 == 0) {
            let (name, content) =
                (format!("document-{number:06}.pdf"), Content::Generated { seed: number as u64, size });
            channel.attach(&root, &name, content.clone());
            documents.insert(name, content);
        }
    }
    slack.set_clock(None);
    Filled { scope: channels.into_iter().map(|channel| channel.id).collect(), documents, texts, since }
}
