//! A statecert adapter for `RegistryHandle` of awaken-runtime.
//!
//! Versions, locking, snapshots and content ids are all the crate's own.

mod content;
#[path = "../../../conformance/starters/rust/src/wire.rs.tmpl"]
mod wire;

use std::sync::Arc;

use awaken_runtime::registry::{RegistryHandle, RegistrySet, RegistrySnapshot};
use serde_json::{json, Value};

use content::Draft;
use wire::{items, text, Call, Error, Store, Suite};

enum UpdateFailure {
    /// The request said `fail: true`.
    Requested,
    Broken(Error),
}

struct AwakenStore {
    handle: RegistryHandle,
}

impl Store for AwakenStore {
    fn handle(&self, call: &Call) -> wire::Result<Value> {
        match call.method.as_str() {
            "registry/version" => Ok(json!({"version": self.handle.version()})),
            "registry/snapshot" => {
                let snapshot = Arc::new(self.handle.snapshot());
                call.keep(snapshot.clone())?;
                Ok(describe(&snapshot))
            }
            "registry/kept" => Ok(describe(&*call.kept()?)),
            "registry/ids" => self.ids(call),
            "registry/replace" => {
                let registries = Draft::from_wire(&call.params["content"])?.into_registries();
                Ok(published(self.handle.replace(registries)))
            }
            "registry/update" => self.update(call),
            unknown => Err(Error::unknown_method(unknown)),
        }
    }

    fn close(&self, _discard: bool) -> wire::Result<()> {
        Ok(()) // a handle lives in memory only
    }
}

impl AwakenStore {
    fn open(opening: &Value) -> wire::Result<Arc<dyn Store>> {
        let registries = Draft::from_wire(&opening["config"]["content"])?.into_registries();
        let handle = RegistryHandle::new(registries);
        Ok(Arc::new(Self { handle }))
    }

    fn ids(&self, call: &Call) -> wire::Result<Value> {
        let snapshot = if call.has_keep() {
            call.kept()?
        } else {
            Arc::new(self.handle.snapshot())
        };
        Ok(json!({
            "promptId": snapshot.agent_prompt_id(text(&call.params, "agent")?),
            "toolId": snapshot.tool_desc_id(text(&call.params, "tool")?),
        }))
    }

    fn update(&self, call: &Call) -> wire::Result<Value> {
        let edits = items(&call.params, "edits")?;
        let outcome = self.handle.update(|base: &RegistrySet| {
            let mut draft = Draft::based_on(base);
            for edit in edits {
                draft.apply(edit).map_err(UpdateFailure::Broken)?;
            }
            // The crate holds its writer lock here, so a second writer really blocks on it.
            call.pause().map_err(UpdateFailure::Broken)?;
            if call.params["fail"] == true {
                return Err(UpdateFailure::Requested);
            }
            Ok(draft.into_registries())
        });
        match outcome {
            Ok(version) => Ok(published(version)),
            Err(UpdateFailure::Requested) => {
                Ok(json!({"outcome": "refused", "reason": "update_failed"}))
            }
            Err(UpdateFailure::Broken(error)) => Err(error),
        }
    }
}

fn published(version: u64) -> Value {
    json!({"outcome": "published", "version": version})
}

fn describe(snapshot: &RegistrySnapshot) -> Value {
    json!({"version": snapshot.version(), "content": content::to_wire(snapshot.registries())})
}

fn main() -> wire::Result<()> {
    let first_key = json!({"b": 0, "a": 0}).to_string().chars().nth(2);
    if first_key != Some('a') {
        eprintln!(
            "A dependency turned on serde_json's preserve_order, which changes awaken's tool ids.\n\
             Find it with `cargo tree -e features -i serde_json` and pin an earlier version."
        );
        std::process::exit(1);
    }
    let registry = Suite {
        name: "registry",
        capabilities: &["hold", "concurrent"],
        open: AwakenStore::open,
    };
    wire::serve("awaken-runtime", "0.6.0", &[registry])
}
