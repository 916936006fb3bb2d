//! Names the other party in a fight over an object.

use serde::Deserialize;
use serde_json::Value;

use super::{decide::Change, pacing::Occasion};
use crate::engine::{
    cluster::{
        api::MANAGER,
        object::{Name, ObjectId},
    },
    state::Shared,
};

/// Why the policy puts off this change.
pub async fn describe(
    shared: &Shared,
    policy: &Name,
    id: &ObjectId,
    change: &Change,
    occasion: Option<Occasion>,
) -> String {
    let deed = match change {
        _ if occasion == Some(Occasion::NewRender) => {
            return format!("{id} renders differently all the time, so writes are slowed");
        }
        Change::Create(_) => "deleting it".to_owned(),
        Change::Delete => "creating it".to_owned(),
        Change::Update(_, fields) if !fields.is_empty() => {
            format!("changing {}", fields.join(", "))
        }
        Change::Update(..) | Change::Recreate(_) => "changing it".to_owned(),
    };
    let policy = shared.lock().rival_policy(policy, id);
    let manager = shared.api.get(id).await.ok().flatten();
    let rival = match (manager.as_ref().and_then(last_manager), policy) {
        (Some(manager), _) if manager != MANAGER => manager,
        (_, Some(policy)) => format!("policy {policy}"),
        (Some(_), None) => "another policy".to_owned(),
        (None, None) => "something else".to_owned(),
    };
    format!("fight over {id}: {rival} keeps {deed}, so repairs are slowed to one a minute")
}

/// Who last changed an object, status aside. Times are in whole seconds, so others win a tie.
fn last_manager(object: &Value) -> Option<String> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Entry {
        manager: String,
        time: String,
        subresource: String,
    }
    let entries = Vec::<Entry>::deserialize(&object["metadata"]["managedFields"]).ok()?;
    let entries = entries
        .into_iter()
        .filter(|entry| entry.subresource != "status");
    let last = entries.max_by_key(|entry| (entry.time.clone(), entry.manager != MANAGER));
    last.map(|entry| entry.manager)
}
