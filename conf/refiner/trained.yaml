_target_: imrag.refiners.trained.TrainedRefiner
model: cross-encoder/ms-marco-MiniLM-L6-v2
max_tokens: 160
shortlist: 4
links: 10
