//! Converts between the protocol's `Content` and awaken's `RegistrySet`.

use std::sync::Arc;

use async_trait::async_trait;
use awaken_runtime::registry::{
    AgentSpec, MapAgentSpecRegistry, MapBackendRegistry, MapModelRegistry, MapPluginSource,
    MapProviderRegistry, MapToolRegistry, RegistrySet,
};
use awaken_runtime_contract::contract::tool::{
    Tool, ToolCallContext, ToolDescriptor, ToolError, ToolOutput,
};
use serde_json::{json, Map, Value};

use crate::wire::{self, entries, text, Error};

/// The registry reads only a tool's descriptor, so this tool has nothing else.
struct DescribedTool(ToolDescriptor);

#[async_trait]
impl Tool for DescribedTool {
    fn descriptor(&self) -> ToolDescriptor {
        self.0.clone()
    }

    async fn execute(&self, _: Value, _: &ToolCallContext) -> Result<ToolOutput, ToolError> {
        Err(ToolError::Denied("this tool is only described".into()))
    }
}

/// Agents and tools on their way to becoming a `RegistrySet`.
pub struct Draft {
    agents: MapAgentSpecRegistry,
    tools: MapToolRegistry,
}

impl Draft {
    fn empty() -> Self {
        Self {
            agents: MapAgentSpecRegistry::new(),
            tools: MapToolRegistry::new(),
        }
    }

    pub fn from_wire(content: &Value) -> wire::Result<Self> {
        let mut draft = Self::empty();
        for id in entries(content, "agents")?.keys() {
            draft.put_agent(id, text(&content["agents"], id)?.to_owned());
        }
        for (id, tool) in entries(content, "tools")? {
            draft.put_tool(id, tool)?;
        }
        Ok(draft)
    }

    /// Goes entry by entry, because awaken's registries cannot be cloned.
    pub fn based_on(base: &RegistrySet) -> Self {
        let mut draft = Self::empty();
        for (id, agent) in agents_of(base) {
            draft.agents.replace(id, agent);
        }
        for (id, tool) in tools_of(base) {
            draft.tools.replace(id, tool);
        }
        draft
    }

    pub fn apply(&mut self, edit: &Value) -> wire::Result<()> {
        let id = text(edit, "id")?;
        match text(edit, "op")? {
            "put_agent" => self.put_agent(id, text(edit, "prompt")?.to_owned()),
            "append_prompt" => {
                let prompt = self.agents.remove(id).map(|agent| agent.system_prompt);
                self.put_agent(id, prompt.unwrap_or_default() + text(edit, "text")?);
            }
            "remove_agent" => drop(self.agents.remove(id)),
            "put_tool" => self.put_tool(id, edit)?,
            "remove_tool" => drop(self.tools.remove(id)),
            unknown => return Err(Error::invalid_params(format!("unknown edit {unknown}"))),
        }
        Ok(())
    }

    pub fn into_registries(self) -> RegistrySet {
        RegistrySet {
            agents: Arc::new(self.agents),
            tools: Arc::new(self.tools),
            models: Arc::new(MapModelRegistry::new()),
            providers: Arc::new(MapProviderRegistry::new()),
            plugins: Arc::new(MapPluginSource::new()),
            backends: Arc::new(MapBackendRegistry::new()),
        }
    }

    fn put_agent(&mut self, id: &str, system_prompt: String) {
        let agent = AgentSpec {
            id: id.to_owned(),
            system_prompt,
            ..AgentSpec::default()
        };
        self.agents.replace(id, agent);
    }

    fn put_tool(&mut self, id: &str, tool: &Value) -> wire::Result<()> {
        let descriptor = ToolDescriptor::new(id, id, text(tool, "description")?)
            .with_parameters(tool["parameters"].clone());
        self.tools.replace(id, Arc::new(DescribedTool(descriptor)));
        Ok(())
    }
}

pub fn to_wire(registries: &RegistrySet) -> Value {
    let agents: Map<_, _> = agents_of(registries)
        .map(|(id, agent)| (id, agent.system_prompt.into()))
        .collect();
    let tools: Map<_, _> = tools_of(registries)
        .map(|(id, tool)| (id, tool_to_wire(tool.descriptor())))
        .collect();
    json!({"agents": agents, "tools": tools})
}

fn tool_to_wire(descriptor: ToolDescriptor) -> Value {
    json!({"description": descriptor.description, "parameters": descriptor.parameters})
}

fn agents_of(registries: &RegistrySet) -> impl Iterator<Item = (String, AgentSpec)> + '_ {
    registries.agents.agent_ids().into_iter().map(|id| {
        let agent = registries.agents.get_agent(&id);
        (id, agent.expect("a listed agent exists"))
    })
}

fn tools_of(registries: &RegistrySet) -> impl Iterator<Item = (String, Arc<dyn Tool>)> + '_ {
    registries.tools.tool_ids().into_iter().map(|id| {
        let tool = registries.tools.get_tool(&id);
        (id, tool.expect("a listed tool exists"))
    })
}
