# On any OpenAI-compatible server. A key, if it needs one, goes in OPENAI_API_KEY.
_target_: imrag.reasoner.served.ServedQuestioner
url: http://127.0.0.1:8000/v1
model: ???
max_prompt_characters: 6000
max_new_tokens: 64
extra_body: {}
concurrency: 8
timeout: 120.0
retries: 3
