defaults:
  - notes
  - _self_

lora_rank: null
passage_words: 300
