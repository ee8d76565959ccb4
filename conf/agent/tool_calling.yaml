# @package _global_
defaults:
  - override /questioner: tool_calling

agent:
  _target_: imrag.agents.conversation.agent.ConversationAgent
