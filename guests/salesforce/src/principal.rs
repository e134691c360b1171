//! The org's people and groups, and the groups through which its sharing is expressed.

use serde::{Deserialize, Serialize};
use tidegate_sdk::{Change, Membership, Principal};

use crate::api::Id;
use crate::fields::{Fields, value};
use crate::{Settings, describe::Describe};

fn local(of: &str, which: &str) -> Principal {
    Principal::Local([of, ":", which].concat())
}

pub fn member(group: Principal, member: Principal) -> Change {
    Change::MemberAdded(Membership { group, member })
}

/// A user, a group or a queue, or those who hold a role.
pub fn party(id: &Id) -> Principal {
    Principal::Local(id.to_string())
}

/// A user or group, and the people above them in the role hierarchy.
pub fn with_bosses(id: &Id) -> Principal {
    local(id, "with-bosses")
}

/// Who gains from owning a record, or from its being shared with `id`.
pub fn grantee(id: &Id, has_hierarchy: bool) -> Principal {
    if has_hierarchy { with_bosses(id) } else { party(id) }
}

/// Those who hold a higher role.
pub fn above(role: &Id) -> Principal {
    local(role, "above")
}

/// Those who hold this role or a lower one.
pub fn subordinates(role: &Id) -> Principal {
    local(role, "subordinates")
}

/// The same, without portal roles.
pub fn internal_subordinates(role: &Id) -> Principal {
    local(role, "internal-subordinates")
}

pub fn internal_users() -> Principal {
    local("users", "internal")
}

pub fn external_users() -> Principal {
    local("users", "external")
}

/// Those who have Read on the object, if the set of fields with this digest may be read: see [`crate::field_set`].
pub fn readers(object: &str, digest: &str) -> Principal {
    local(object, &format!("readers-{digest}"))
}

/// The internal users who have Read on the object, whatever its fields.
pub fn internal_readers(object: &str) -> Principal {
    local(object, "internal-readers")
}

/// Those who have View All on the object.
pub fn view_all(object: &str) -> Principal {
    local(object, "view-all")
}

/// Those for whom sharing does not matter: by View All, or by a public default.
pub fn by_default(object: &str) -> Principal {
    local(object, "default")
}

/// Those whom the record's share rows name.
pub fn shared(record: &Id) -> Principal {
    local(record, "shared")
}

/// Those who read a record's children of one object because of their access to the record.
pub fn children(parent: &Id, object: &str) -> Principal {
    local(parent, object)
}

/// A file's reader must be in both: see [`crate::file_links`].
pub fn file_gates(file: &Id) -> [Principal; 2] {
    [local(file, "object"), local(file, "shared")]
}

/// The fields that decide who has access to an object's records.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Sharing {
    pub object: String,
    pub has_owner: bool,
    has_hierarchy: bool,
    has_private: bool,
    parent: Option<String>,
}

impl Sharing {
    pub fn of(describe: &Describe, settings: &Settings) -> Sharing {
        Sharing {
            object: describe.name.clone(),
            has_owner: describe.field("OwnerId").is_some(),
            has_hierarchy: settings.has_hierarchy(&describe.name),
            has_private: describe.field("IsPrivate").is_some(),
            parent: describe.parent().map(|field| field.name.clone()),
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = &str> {
        let (owner, private) = (self.has_owner.then_some("OwnerId"), self.has_private.then_some("IsPrivate"));
        [owner, private, self.parent.as_deref()].into_iter().flatten()
    }

    /// Whether the field that marks a private record is hidden from the integration user.
    pub fn cannot_tell_private(&self) -> bool {
        self.object == "Opportunity" && !self.has_private
    }

    /// Who has access to a record, provided that they may read its object.
    pub fn grantees(&self, id: &Id, row: &Fields) -> Vec<Principal> {
        let owner: Option<Id> = value(row, "OwnerId");
        let parent: Option<Id> = self.parent.as_ref().and_then(|field| value(row, field));
        // A contact with no account is private, whatever the default.
        if self.object == "Contact" && parent.is_none() {
            return owner.iter().map(party).collect();
        }
        let mut grantees = Vec::from_iter(owner.map(|owner| grantee(&owner, self.has_hierarchy)));
        if value(row, "IsPrivate") == Some(true) {
            grantees.push(view_all(&self.object));
        } else if self.cannot_tell_private() {
            // Making an opportunity private deletes its shares, so those that exist can be trusted.
            grantees.extend([view_all(&self.object), shared(id)]);
        } else {
            grantees.extend([by_default(&self.object), shared(id)]);
            grantees.extend(parent.map(|parent| children(&parent, &self.object)));
        }
        grantees
    }
}
