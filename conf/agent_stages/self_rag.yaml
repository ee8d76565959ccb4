# @package stages
# These come with agent=self_rag. The amounts suit two cores; null takes all.
refiner:
  enabled: false
critic:
  _target_: imrag.agents.self_rag.stages.TrainCritic
  enabled: true
  model: ${answerer.model}
  lora_rank: ${answerer.lora_rank}
  max_prompt_tokens: 288
  teacher: null
  cases:
    retrieve: 700
    isrel: 2400
    issup: 1000
    isuse: 400
  epochs: 1.0
  learning_rate: 5.0e-4
  batch_size: 16
  micro_batch_size: null
  save_every: 50
critic_test:
  _target_: imrag.agents.self_rag.stages.TestCritic
  after: [critic]
  enabled: true
  split: eval
annotation:
  _target_: imrag.agents.self_rag.stages.Annotate
  after: [critic, critic_test]
  enabled: true
  questions: 1300
  passages: 3
generator:
  _target_: imrag.agents.self_rag.stages.TrainGenerator
  after: [annotation]
  enabled: true
  from_critic: true
  epochs: 1.0
  learning_rate: 5.0e-4
  batch_size: 8
  micro_batch_size: null
  save_every: 50
