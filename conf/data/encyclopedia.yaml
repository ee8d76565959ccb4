_target_: imrag.data.encyclopedia.generate
train_size: 400
eval_size: 100
world_seed: 0
limit: null
train_limit: null
validation: 48
types: null
