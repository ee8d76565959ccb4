# It comes with agent=tool_calling.
_target_: imrag.agents.conversation.tool_calling.ToolCalling
model: ${agent.model}
url: ${agent.url}
