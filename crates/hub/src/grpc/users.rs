//! The admin calls that let users in, and shut users and agents out.

use outrigger_model::access::{AccessChange, MAX_USERS, Rights, UserRole, is_made_by_init};
use outrigger_model::{self as model, AppId, Fleet};
use outrigger_state::AdminChange;
use outrigger_wire::{FILE_LIFETIME, Identity, admin::*};
use tonic::Status;

use super::{invalid, parse, sign, write::Write};
use crate::hub::Hub;

const MAX_NAMESPACES: usize = 100;

pub fn list(fleet: &Fleet) -> ListUsersResponse {
    let users = fleet.security.access.users.iter().map(|(name, model::access::User { rights, .. })| User {
        name: name.clone(),
        role: rights.role.as_str().to_owned(),
        namespaces: rights.namespaces.iter().cloned().collect(),
    });
    ListUsersResponse {
        users: users.collect(),
        admins: fleet.security.access.admin_keys.keys().cloned().collect(),
        removed_admins: fleet.security.access.removed_admins.iter().cloned().collect(),
    }
}

fn read_rights(role: &str, namespaces: Vec<String>) -> Result<Rights, Status> {
    let role = UserRole::ALL.into_iter().find(|known| known.as_str() == role);
    let role = role.ok_or_else(|| invalid("the role must be viewer, operator or admin"))?;
    if role == UserRole::Admin && !namespaces.is_empty() {
        return Err(invalid(
            "an admin can add users, so cannot be kept to namespaces; use the operator role",
        ));
    }
    if namespaces.len() > MAX_NAMESPACES {
        return Err(invalid(format!("name at most {MAX_NAMESPACES} namespaces")));
    }
    match namespaces.iter().find(|namespace| AppId::new(namespace, "app").is_err()) {
        Some(namespace) => Err(invalid(format!("{namespace:?} is not the name of a namespace"))),
        None => Ok(Rights { role, namespaces: namespaces.into_iter().collect() }),
    }
}

/// Nobody shuts themselves out, so an admin is always left.
fn check_is_another(write: &Write, name: &str) -> Result<(), Status> {
    match &write.user {
        Identity::Admin(own) | Identity::User(own) if own == name => {
            Err(Status::failed_precondition(format!("you are user {name}; another admin must do that")))
        }
        _ => Ok(()),
    }
}

pub async fn add(hub: &Hub, admin: Identity, request: AddUserRequest) -> Result<AddUserResponse, Status> {
    let write = Write::new(admin, request.request_id, request.reason)?;
    let User { name, role, namespaces } = request.user.unwrap_or_default();
    let rights = read_rights(&role, namespaces)?;
    if is_made_by_init(&name) || hub.view().security.access.admin_keys.contains_key(&name) {
        return Err(invalid(format!("the name {name} is kept for `outrigger init`; choose another")));
    }
    check_is_another(&write, &name)?;
    // The certificate leaves this hub only once the user is on record.
    let fleet = hub.view();
    let signed = sign(hub, &fleet, &request.csr_pem, &Identity::User(name.clone()), FILE_LIFETIME)?;
    let user = model::access::User { rights, key_fingerprint: signed.key_fingerprint };
    let admit = |fleet: &Fleet| match fleet.security.access.users.len() < MAX_USERS
        || fleet.security.access.users.contains_key(&name)
    {
        true => Ok(Some(AdminChange::Access(AccessChange::AddUser(name, user)))),
        false => {
            Err(Status::resource_exhausted(format!("there are {MAX_USERS} users already; remove one first")))
        }
    };
    let receipt = Some(write.change_control_plane(hub, admit).await?);
    Ok(AddUserResponse { receipt, certificate_pem: signed.certificate_pem, ca_pem: hub.trusted_pem(&fleet) })
}

pub async fn remove(
    hub: &Hub,
    admin: Identity,
    RemoveUserRequest { request_id, name, reason }: RemoveUserRequest,
) -> Result<RemoveUserResponse, Status> {
    let write = Write::new(admin, request_id, reason)?;
    check_is_another(&write, &name)?;
    let admit = |fleet: &Fleet| {
        let is_known = fleet.security.access.users.contains_key(&name)
            || fleet.security.access.admin_keys.contains_key(&name)
            || is_made_by_init(&name);
        Ok(is_known.then_some(AdminChange::Access(AccessChange::RemoveUser(name))))
    };
    Ok(RemoveUserResponse { receipt: Some(write.change_control_plane(hub, admit).await?) })
}

pub async fn revoke_cluster(
    hub: &Hub,
    admin: Identity,
    RevokeClusterRequest { request_id, cluster, reason }: RevokeClusterRequest,
) -> Result<RevokeClusterResponse, Status> {
    let (write, cluster) = (Write::new(admin, request_id, reason)?, parse(&cluster)?);
    let admit = |_: &Fleet| Ok(Some(AdminChange::Access(AccessChange::RevokeCluster(cluster))));
    Ok(RevokeClusterResponse { receipt: Some(write.change_control_plane(hub, admit).await?) })
}
