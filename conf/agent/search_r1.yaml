# @package _global_
defaults:
  - override /questioner: search_r1

agent:
  _target_: imrag.agents.conversation.agent.ConversationAgent
