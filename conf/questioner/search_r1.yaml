# It comes with agent=search_r1.
_target_: imrag.agents.conversation.search_r1.SearchR1
model: ${agent.model}
url: ${agent.url}
