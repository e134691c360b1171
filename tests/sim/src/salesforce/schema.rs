//! The objects of a small org, and their describe results.

use serde_json::{Value, json};

/// A field is `Name:type`, or `Name>Target` for a reference. `*` marks the name field, `?` one with field-level
/// security, `!` a master-detail link, and `@Compound` a part of a compound field.
const OBJECTS: [(&str, &str, &str); 21] = [
    (
        "Account",
        "001",
        "Name:string* Industry:picklist? BillingCity:string?@BillingAddress BillingAddress:address? \
         AnnualRevenue:currency? Description:textarea? OwnerId>User LastViewedDate:datetime",
    ),
    ("Contact", "003", "AccountId>Account? Name:string* Email:email? Birthdate:date? OwnerId>User"),
    (
        "Opportunity",
        "006",
        "AccountId>Account? IsPrivate:boolean? Name:string* StageName:picklist Amount:currency? CloseDate:date \
         OwnerId>User",
    ),
    (
        "Case",
        "500",
        "CaseNumber:string* AccountId>Account? Subject:string? ClosedDate:datetime? OwnerId>Group,User \
         ContactEmail:email",
    ),
    ("Project__c", "a00", "OwnerId>Group,User Name:string* Scan__c:base64? Code__c:encryptedstring?"),
    ("Milestone__c", "a01", "Name:string* Project__c>Project__c!"),
    (
        "ContentDocument",
        "069",
        "Title:string* LatestPublishedVersionId>ContentVersion OwnerId>User ContentSize:int FileExtension:string \
         SharingPrivacy:picklist",
    ),
    ("ContentVersion", "068", "ContentDocumentId>ContentDocument VersionData:base64"),
    ("ContentDocumentLink", "06A", "ContentDocumentId>ContentDocument LinkedEntityId>Account,User Visibility:picklist"),
    (
        "AccountShare",
        "00r",
        "AccountId>Account UserOrGroupId>Group,User RowCause:picklist OpportunityAccessLevel:picklist \
         CaseAccessLevel:picklist ContactAccessLevel:picklist",
    ),
    ("OpportunityShare", "00t", "OpportunityId>Opportunity UserOrGroupId>Group,User RowCause:picklist"),
    ("CaseShare", "01n", "CaseId>Case UserOrGroupId>Group,User RowCause:picklist"),
    ("Project__Share", "02c", "ParentId>Project__c UserOrGroupId>Group,User RowCause:picklist"),
    ("User", "005", "Name:string* Email:email IsActive:boolean UserType:picklist UserRoleId>UserRole"),
    ("UserRole", "00E", "Name:string* ParentRoleId>UserRole PortalType:picklist"),
    ("Group", "00G", "Name:string* Email:email Type:picklist RelatedId>User,UserRole DoesIncludeBosses:boolean"),
    ("GroupMember", "011", "GroupId>Group UserOrGroupId>Group,User"),
    ("PermissionSet", "0PS", "Name:string* HasActivationRequired:boolean"),
    ("PermissionSetAssignment", "0Pa", "PermissionSetId>PermissionSet AssigneeId>User IsActive:boolean"),
    (
        "ObjectPermissions",
        "110",
        "ParentId>PermissionSet SobjectType:picklist PermissionsRead:boolean PermissionsViewAllRecords:boolean",
    ),
    ("FieldPermissions", "01k", "ParentId>PermissionSet SobjectType:picklist Field:picklist PermissionsRead:boolean"),
];
const METADATA: [(&str, &str, &str); 2] = [
    ("EntityDefinition", "4ie", "QualifiedApiName:string InternalSharingModel:picklist ExternalSharingModel:picklist"),
    ("RestrictionRule", "0eY", "TargetEntity:picklist EnforcementType:picklist IsActive:boolean"),
];
const AUDIT: &str =
    "CreatedDate:datetime CreatedById>User LastModifiedDate:datetime LastModifiedById>User SystemModstamp:datetime";

pub(super) struct Object {
    pub name: &'static str,
    pub prefix: &'static str,
    pub fields: Vec<Field>,
}

pub(super) struct Field {
    pub name: String,
    pub kind: String,
    pub targets: Vec<String>,
    pub compound: Option<String>,
    pub is_secured: bool,
    is_name: bool,
    is_master: bool,
}

pub(super) fn objects() -> Vec<Object> {
    let object = |&(name, prefix, fields): &(_, _, &str)| {
        let fields = format!("Id:id IsDeleted:boolean {fields} {AUDIT}");
        Object { name, prefix, fields: fields.split_whitespace().map(Field::new).collect() }
    };
    OBJECTS.iter().chain(&METADATA).map(object).collect()
}

impl Field {
    pub fn new(text: &str) -> Field {
        let (text, compound) = text.split_once('@').map_or((text, None), |(text, of)| (text, Some(of.to_owned())));
        let (name, rest) = text.trim_end_matches(['*', '?', '!']).split_once([':', '>']).expect("a field has a type");
        let is_reference = text.contains('>');
        Field {
            name: name.to_owned(),
            kind: if is_reference { "reference" } else { rest }.to_owned(),
            targets: rest.split(',').filter(|_| is_reference).map(str::to_owned).collect(),
            compound,
            is_secured: text.ends_with('?'),
            is_name: text.ends_with('*'),
            is_master: text.ends_with('!'),
        }
    }

    pub fn relationship(&self) -> Option<String> {
        let custom = || Some(format!("{}__r", self.name.strip_suffix("__c")?));
        self.name.strip_suffix("Id").map(str::to_owned).or_else(custom).filter(|_| !self.targets.is_empty())
    }
}

impl Object {
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name.eq_ignore_ascii_case(name))
    }

    pub fn is_replicateable(&self) -> bool {
        !self.name.starts_with("Content") && !self.name.ends_with("Share")
    }

    /// The share table, and its field that names the record.
    pub fn shares(&self) -> Option<(String, String)> {
        match self.name {
            "Account" | "Opportunity" | "Case" => Some((format!("{}Share", self.name), format!("{}Id", self.name))),
            "Project__c" => Some(("Project__Share".to_owned(), "ParentId".to_owned())),
            _ => None,
        }
    }

    /// Its entry in the list of all objects.
    pub fn summary(&self) -> Value {
        json!({
            "custom": self.name.ends_with("__c"),
            "keyPrefix": self.prefix,
            "name": self.name,
            "queryable": true,
            "replicateable": self.is_replicateable(),
        })
    }

    pub fn describe(&self) -> Value {
        let field = |field: &Field| {
            json!({
                "compoundFieldName": field.compound,
                "name": field.name,
                "nameField": field.is_name,
                "permissionable": field.is_secured,
                "referenceTo": field.targets,
                "relationshipName": field.relationship(),
                "relationshipOrder": field.is_master.then_some(0),
                "type": field.kind,
            })
        };
        let child = |(table, field)| json!({ "childSObject": table, "field": field, "relationshipName": "Shares" });
        let unnamed =
            json!({ "childSObject": "FlowRecordRelation", "field": "RelatedRecordId", "relationshipName": null });
        let mut describe = self.summary();
        describe["childRelationships"] = [unnamed].into_iter().chain(self.shares().map(child)).collect();
        describe["fields"] = self.fields.iter().map(field).collect();
        describe
    }
}
