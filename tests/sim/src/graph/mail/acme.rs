//! Acme's mail.

use super::{Mail, Mailbox};
use crate::{
    documents::{pdf, xlsx},
    graph::{Graph, User},
};

pub struct AcmeMail {
    ida: Mailbox,
    offer: usize,
    lunch: usize,
}

impl AcmeMail {
    pub fn fill(graph: &Graph, [ida, omar, kai]: [User; 3]) -> AcmeMail {
        let (mailbox, omars) = (graph.add_mailbox(&ida), graph.add_mailbox(&omar));
        let advice = "The foundry's lease has a change-of-control clause. Get the landlord's consent before you sign.";
        let review = pdf(&[
            "# Lease review\n\nThe lease runs until 2031, at 96,000 euros a year.",
            "# Clause 14\n\nThe landlord may end the lease on the foundry if the tenant changes hands.",
        ]);
        let offer = Mail::new(&kai, &ida, "Harbour Valves lease", advice).with_file("Lease review.pdf", review);
        let offer = mailbox.deliver("Inbox", offer);
        let lunch = mailbox.deliver("Inbox", Mail::new(&omar, &ida, "Lunch on Friday", "The usual place, at noon?"));
        let schedule = "Part,Leaves the foundry,Quantity\nHousing,week 24,120\nImpeller,week 19,240";
        let delay =
            Mail::new(&omar, &ida, "P-300 castings are late", "Northwind needs six more weeks for the housing.")
                .with_file("Casting schedule.xlsx", xlsx(&[("Castings", schedule)]));
        mailbox.deliver("Inbox", delay.clone());
        omars.deliver("Sent Items", delay);
        AcmeMail { ida: mailbox, offer, lunch }
    }

    /// Ida files one message and deletes another.
    pub fn change(&self) {
        self.ida.move_to(self.offer, "Inbox/Harbour");
        self.ida.move_to(self.lunch, "Deleted Items");
    }

    /// The connection, with these `auth` and `endpoints` lines.
    pub fn connection(lines: &str) -> String {
        format!(
            "[connectors.exchange.acme]\nenabled = true\nscope = [\"ida@acme.example\", \"omar@acme.example\"]\n{lines}"
        )
    }
}
