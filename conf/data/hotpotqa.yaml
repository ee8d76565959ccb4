_target_: imrag.data.hotpotqa.load
train: train
eval: validation
hub: hotpotqa/hotpot_qa
hub_config: distractor
limit: null
train_limit: null
validation: 200
