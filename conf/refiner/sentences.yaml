_target_: imrag.refiners.sentences.SentenceSelector
model: cross-encoder/ms-marco-MiniLM-L6-v2
sentences: 2
passages: 3
max_tokens: 128
