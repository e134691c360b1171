//! Acme, the sample company: a directory, a SharePoint site, and a handbook in S3.

use std::{fs, io, path::Path};

use crate::{
    documents::{docx, pdf, pptx, xlsx},
    graph::{AcmeMail, Consent, Grantee, Graph, Label, Library, LinkScope, Permission, Role, Site, User},
    s3::Bucket,
    salesforce::{self, Org},
    slack::{self, sample::AcmeChat},
};

/// How the app signs in.
pub const PROOF: &str = "certificate_file = \"app.pem\"";
const REVIEWERS: &str = "Contract reviewers";
const ENTRA: &str = "[connectors.entra.acme]\nenabled = true\n";
const SHAREPOINT: &str = "[connectors.sharepoint.acme]\nenabled = true\n";
const S3: &str = "[connectors.s3.handbook]\nenabled = true\n";

pub struct Acme {
    pub graph: Graph,
    pub handbook: Bucket,
    pub crm: Org,
    pub chat: AcmeChat,
    mail: AcmeMail,
    site: Site,
    documents: Library,
    legal: Library,
}

fn ida() -> User {
    User::new("Ida Berg", "ida@acme.example")
}

fn omar() -> User {
    User::new("Omar Haddad", "omar@acme.example")
}

fn mei() -> User {
    User::new("Mei Tanaka", "mei@acme.example")
}

fn kai() -> User {
    User::new("Kai Lindqvist", "kai@counsel.example")
}

fn group(name: &str) -> Grantee {
    Grantee::SecurityGroup(name.to_owned())
}

fn edit(user: &User) -> Permission {
    Permission::Direct(user.into(), Role::Write)
}

impl Acme {
    pub fn start() -> Acme {
        let graph = Graph::start(Consent::Read);
        let site = graph.add_site("/sites/acme", "Acme");
        let (documents, legal) = (site.add_library("Documents"), site.add_library("Legal"));
        let mail = AcmeMail::fill(&graph, [ida(), omar(), kai()]);
        let chat = AcmeChat::start([ida(), mei(), omar(), kai()]);
        let crm = salesforce::acme::start([ida(), mei(), omar()]);
        let acme = Acme { graph, crm, mail, chat, handbook: Bucket::create("acme-handbook"), site, documents, legal };
        acme.fill_directory();
        acme.fill_documents();
        acme.fill_legal();
        acme.fill_finance();
        acme.fill_handbook();
        acme
    }

    /// A week's work: one edit, one move that narrows who may read, one deletion, and one revocation.
    pub fn change(&self) {
        self.graph.act_as(&omar());
        self.documents.put("Product/Roadmap.md", roadmap("June"));
        self.graph.act_as(&ida());
        self.documents.rename("Projects/Harbour acquisition", "Board/Harbour acquisition");
        self.legal.delete("Contracts/Northwind NDA (draft).md");
        self.graph.directory().remove_member(REVIEWERS, &omar());
        self.mail.change();
        self.chat.change();
        salesforce::acme::change(&self.crm);
    }

    /// Writes a `tidegate.toml` that reaches the simulators, and the certificate that it names.
    pub fn set_up(&self, folder: &Path) -> io::Result<()> {
        let (entra, sharepoint) = (self.graph.directory_lines(PROOF), self.graph.connection_lines_with(PROOF));
        fs::write(folder.join("app.pem"), self.graph.register_certificate())?;
        let connections = [
            self.config_with(&entra, &sharepoint, &self.handbook.connection_lines()),
            AcmeMail::connection(&entra),
            slack::sample::connection(&self.chat.slack.connection_lines()),
            salesforce::acme::config(&self.crm.origin),
        ];
        fs::write(folder.join("tidegate.toml"), connections.join("\n"))
    }

    /// The same connections, with other `auth` and `endpoints` lines.
    pub fn config_with(&self, entra: &str, sharepoint: &str, s3: &str) -> String {
        let (site, bucket) = (self.site.url(), &self.handbook.name);
        format!(
            "# Acme, a sample company.\n\n\
             {ENTRA}scope = [\"users\", \"groups\"]\ndirectory = true\n{entra}\n\
             {SHAREPOINT}scope = [\"{site}\"]\n{sharepoint}\n\
             {S3}scope = [\"{bucket}\"]\n\
             # S3 does not say who may read an object, so the connection does.\n\
             audience = [\"domain:acme.example\"]\n{s3}"
        )
    }

    fn fill_directory(&self) {
        let directory = self.graph.directory();
        [ida(), mei(), omar()].iter().for_each(|user| directory.add_user(user));
        [mei(), omar()].iter().for_each(|user| directory.set_manager(user, Some(&ida())));
        directory.add_guest(&kai());
        directory.add_group("Staff");
        for (team, member) in [("Board", ida()), ("Engineering", omar()), ("Finance", mei())] {
            directory.add_group(team);
            directory.add_member(team, &member);
            directory.add_member("Staff", team);
        }
        directory.add_group(REVIEWERS);
        [mei(), omar()].iter().for_each(|user| directory.add_member(REVIEWERS, user));
        self.site.set_members(&self.site.visitors(), [group("Staff")]);
    }

    /// The library keeps the site's own groups.
    fn fill_documents(&self) {
        let documents = &self.documents;
        self.graph.act_as(&omar());
        documents.put("Product/Roadmap.md", roadmap("April"));
        documents.put(
            "Product/Pump P-200 data sheet.pdf",
            pdf(&[
                "# Pump P-200\n\nFlow: 200 litres a minute at a head of 12 metres.\nService interval: 4,000 hours.",
                "# Materials\n\nThe housing is grey iron, and each one is pressure-tested at the foundry.",
            ]),
        );
        documents.put(
            "Sales/Price list.csv",
            "product,price_eur,lead_time_days\nP-100,1450,10\nP-200,2390,14\nSeal kit,85,2\n",
        );
        self.graph.act_as(&ida());
        documents.put(
            "Projects/Harbour acquisition/Term sheet.docx",
            docx("# Term sheet\nAcme offers 4.2 million euros for Harbour Valves, with a fifth held back for a year."),
        );
        documents.put(
            "Projects/Harbour acquisition/Due diligence.pptx",
            pptx(&["Due diligence\nHarbour Valves", "Open points\nThe lease on the foundry\nTwo warranty claims"]),
        );
        documents.put(
            "Board/Minutes 2025-02.pdf",
            pdf(&["# Board minutes, February\n\nThe board agreed to open talks with Harbour Valves."]),
        );
        documents.share("Board", [Permission::read(group("Board"))]);
    }

    fn fill_legal(&self) {
        let legal = &self.legal;
        legal.share("", [edit(&ida()), Permission::read(&mei())]);
        legal.put(
            "Contracts/Northwind supply agreement.md",
            "# Supply agreement\n\nNorthwind supplies castings until 2028. Either side may give six months' notice.\n",
        );
        legal.put(
            "Contracts/Northwind NDA (draft).md",
            "# Non-disclosure agreement (draft)\n\nConfidential information is protected for three years.\n",
        );
        let shared =
            [edit(&ida()), Permission::read(group(REVIEWERS)), Permission::link(LinkScope::Users(vec![kai()]))];
        legal.share("Contracts/Northwind supply agreement.md", shared);
    }

    fn fill_finance(&self) {
        let finance = self.site.add_library("Finance");
        finance.share("", [edit(&mei()), Permission::read(&ida())]);
        self.graph.act_as(&mei());
        let budget = "Budget 2025\n\nTeam,Euros\nEngineering,1800000\nSales,950000\nOperations,720000";
        finance.put("Budget 2025.xlsx", xlsx(&[("Teams", budget)]));
        finance.put("Payroll/Salary bands.csv", "band,from_eur,to_eur\nA,42000,55000\nB,52000,71000\nC,68000,94000\n");
        finance.set_label("Payroll/Salary bands.csv", Label::Named("Confidential".to_owned()));
        finance.share("Payroll", [edit(&mei()), Permission::link(LinkScope::Organization)]);
    }

    fn fill_handbook(&self) {
        let pages = [
            ("welcome.md", "# Welcome to Acme\n\nWe have made pumps and valves since 1962.\n"),
            ("policies/leave.md", "# Leave\n\nEveryone has 28 days a year, and may carry five over.\n"),
            ("policies/travel and expenses.md", "# Travel\n\nTake the train for journeys under five hours.\n"),
            ("it/laptop setup.md", "# Your laptop\n\nTurn on disk encryption before you sign in to anything.\n"),
        ];
        self.handbook.put_all(pages.map(|(key, text)| (key.to_owned(), text.into())));
    }
}

fn roadmap(month: &str) -> String {
    format!("# Roadmap\n\nThe P-300 pump ships in {month}.\nRemote monitoring follows in the autumn.\n")
}
