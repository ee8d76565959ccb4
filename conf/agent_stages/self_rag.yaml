# @package stages
# These come with agent=self_rag. The amounts suit two cores; null takes all.
refiner:
  enabled: false
critic:
  _target_: imrag.agents.self_rag.stages.TrainCritic
  enabled: true
  model: ${answerer.model}
  lora_rank: ${answerer.lora_rank}
  cases:
    retrieve: 700
    isrel: 2400
    issup: 1000
    isuse: 400
  batch_size: 16
critic_test:
  _target_: imrag.agents.self_rag.stages.TestCritic
  after: [critic]
  enabled: true
annotation:
  _target_: imrag.agents.self_rag.stages.Annotate
  after: [critic, critic_test]
  enabled: true
  questions: 1300
generator:
  _target_: imrag.agents.self_rag.stages.TrainGenerator
  after: [annotation]
  enabled: true
