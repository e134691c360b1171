//! A Salesforce org: its REST API, as an integration user who may view all data sees it.

pub mod acme;
mod api;
mod data;
pub mod sample;
mod schema;
mod soql;

use std::sync::{Arc, Mutex, MutexGuard};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use self::{data::Data, schema::Field};
use crate::{
    SECRET_MARK, Wire,
    graph::User,
    wire::{Listener, Server},
};

pub const SECRET_VARIABLE: &str = "SALESFORCE_CLIENT_SECRET";
pub const ORGANIZATION_ID: &str = "00DAb0000000001MAA";
pub const CLIENT_ID: &str = "3MVG9tidegate";

pub fn client_secret() -> String {
    format!("consumer-{SECRET_MARK}-secret")
}

/// What a person's consent to the connected app left behind.
pub fn refresh_token() -> String {
    format!("5Aep861{SECRET_MARK}")
}

/// The `auth` and `endpoints` lines of a connection to the org at `origin`.
pub fn connection_lines(origin: &str) -> String {
    format!(
        "auth = {{ type = \"oauth2\", token_url = \"{origin}{}\", client_id = \"{CLIENT_ID}\", \
         client_secret_env = \"{SECRET_VARIABLE}\" }}\nendpoints.instance = \"{origin}\"\n",
        api::TOKEN_PATH
    )
}

/// Every object starts private, and nobody has permission to read it. Rows are named by their ids.
#[derive(Clone)]
pub struct Org {
    pub wire: Wire,
    pub origin: String,
    data: Arc<Mutex<Data>>,
    _server: Arc<Server>,
}

impl Org {
    pub fn start() -> Org {
        let (listener, wire, data) = (Listener::bind(), Wire::default(), Arc::new(Mutex::new(Data::new())));
        let origin = listener.origin();
        let server = listener.serve(&wire, api::Api { data: data.clone(), origin: origin.clone() });
        let org = Org { wire, origin, data, _server: Arc::new(server) };
        org.act_as(&org.add_user(&Org::administrator(), None));
        for object in ["Account", "Contact", "Opportunity", "Case", "Project__c", "Milestone__c"] {
            let model = if matches!(object, "Contact" | "Milestone__c") { "ControlledByParent" } else { "Private" };
            org.insert("EntityDefinition", json!({ "QualifiedApiName": object }));
            org.set_default(object, model, model);
        }
        org
    }

    /// Writes and owns whatever nobody else does.
    pub fn administrator() -> User {
        User::new("Org Admin", "crm-admin@acme.example")
    }

    fn data(&self) -> MutexGuard<'_, Data> {
        self.data.lock().unwrap()
    }

    pub fn act_as(&self, user: &str) {
        user.clone_into(&mut self.data().actor);
    }

    pub fn insert(&self, object: &str, values: Value) -> String {
        self.data().insert(object, values)
    }

    pub fn update(&self, id: &str, values: Value) {
        self.data().update(id, values);
    }

    pub fn get(&self, id: &str) -> Value {
        self.data().rows[id].clone()
    }

    /// The live rows that have these values.
    pub fn find(&self, object: &str, values: Value) -> Vec<String> {
        self.data().find(object, &values)
    }

    /// Moves the row to the Recycle Bin.
    pub fn delete(&self, id: &str) {
        self.update(id, json!({ "IsDeleted": true }));
    }

    /// Erases the deleted rows, and the log of their deletion.
    pub fn purge(&self) {
        let mut data = self.data();
        data.rows.retain(|_, row| row["IsDeleted"] == false);
        data.purged_at = data.now();
    }

    /// Adds a field, written as in the schema: `Margin__c:percent?`.
    pub fn add_field(&self, object: &str, field: &str) {
        self.data().objects.iter_mut().find(|it| it.name == object).unwrap().fields.push(Field::new(field));
    }

    pub fn remove_field(&self, object: &str, field: &str) {
        self.data().objects.iter_mut().find(|it| it.name == object).unwrap().fields.retain(|it| it.name != field);
    }

    pub fn add_user(&self, user: &User, role: Option<&str>) -> String {
        let (name, email) = (&user.name, user.email.to_lowercase());
        self.insert(
            "User",
            json!({ "Name": name, "Email": email, "IsActive": true, "UserType": "Standard", "UserRoleId": role }),
        )
    }

    /// Salesforce keeps groups of its own for each role.
    pub fn add_role(&self, name: &str, parent: Option<&str>) -> String {
        let role = self.insert("UserRole", json!({ "Name": name, "ParentRoleId": parent, "PortalType": "None" }));
        for kind in ["Role", "RoleAndSubordinates", "RoleAndSubordinatesInternal"] {
            self.insert("Group", json!({ "Type": kind, "RelatedId": role, "DoesIncludeBosses": true }));
        }
        role
    }

    pub fn add_group(&self, name: &str, members: &[&str]) -> String {
        let group = self.insert("Group", json!({ "Name": name, "Type": "Regular", "DoesIncludeBosses": false }));
        for member in members {
            self.insert("GroupMember", json!({ "GroupId": group, "UserOrGroupId": member }));
        }
        group
    }

    /// A permission set with Read on these objects and on all the fields that they have now.
    pub fn permit(&self, objects: &[&str], users: &[&str]) -> String {
        let set = self.insert("PermissionSet", json!({ "HasActivationRequired": false }));
        for object in objects {
            let read = json!({ "ParentId": set, "SobjectType": object, "PermissionsRead": true });
            self.update(&self.insert("ObjectPermissions", read.clone()), json!({ "PermissionsViewAllRecords": false }));
            let is_listed = |field: &&Field| field.is_secured && field.compound.is_none();
            let name = |field: &Field| format!("{object}.{}", field.name);
            let fields = Vec::from_iter(self.data().object(object).unwrap().fields.iter().filter(is_listed).map(name));
            for field in fields {
                self.update(&self.insert("FieldPermissions", read.clone()), json!({ "Field": field }));
            }
        }
        for user in users {
            self.insert(
                "PermissionSetAssignment",
                json!({ "PermissionSetId": set, "AssigneeId": user, "IsActive": true }),
            );
        }
        set
    }

    pub fn set_default(&self, object: &str, internal: &str, external: &str) {
        let definition = &self.find("EntityDefinition", json!({ "QualifiedApiName": object }))[0];
        self.update(definition, json!({ "InternalSharingModel": internal, "ExternalSharingModel": external }));
    }

    /// Returns the share row.
    pub fn share(&self, record: &str, with: &str) -> String {
        let mut data = self.data();
        let (table, field) = data.object_of(record).and_then(|object| object.shares()).expect("a share table");
        data.share(&table, json!({ field: record, "UserOrGroupId": with, "RowCause": "Manual" }))
    }

    /// Uploads a file, or a new version of the one with this title. Returns its `ContentDocument`.
    pub fn put_file(&self, title: &str, extension: &str, text: &str) -> String {
        let new = || self.insert("ContentDocument", json!({ "Title": title, "SharingPrivacy": "N" }));
        let document = self.find("ContentDocument", json!({ "Title": title })).pop().unwrap_or_else(new);
        let version = self.insert("ContentVersion", json!({ "ContentDocumentId": document, "VersionData": text }));
        let latest =
            json!({ "LatestPublishedVersionId": version, "ContentSize": text.len(), "FileExtension": extension });
        self.update(&document, latest);
        document
    }

    /// Shares a file with a user, a record or the organization. Returns the link.
    pub fn link(&self, file: &str, entity: &str) -> String {
        let link = json!({ "ContentDocumentId": file, "LinkedEntityId": entity, "Visibility": "InternalUsers" });
        self.insert("ContentDocumentLink", link)
    }

    pub fn now(&self) -> Timestamp {
        self.data().now()
    }

    /// Moves the org's clock.
    pub fn advance(&self, by: SignedDuration) {
        self.data().clock_offset += by;
    }

    /// Begins a transaction, which holds `latestDateCovered` back. The returned function commits its rows, which
    /// are stamped with the time at which it began.
    pub fn begin(&self) -> impl Fn(&str, Value) -> String {
        let began = self.now();
        self.data().open_since = Some(began);
        move |object, mut values| {
            self.data().open_since = None;
            values["SystemModstamp"] = data::stamp(began).into();
            self.insert(object, values)
        }
    }

    /// Salesforce may send smaller batches than it was asked for.
    pub fn set_batch_size(&self, rows: usize) {
        self.data().batch_size = rows;
    }

    pub fn expire_locators(&self) {
        self.data().locators.clear();
    }

    pub fn expire_sessions(&self) {
        self.data().session += 1;
    }

    /// How many requests all of the org's integrations have made in the last day, and how many they may.
    pub fn set_usage(&self, used: u32, limit: u32) {
        let mut data = self.data();
        (data.used, data.daily_limit) = (used, limit);
    }
}
