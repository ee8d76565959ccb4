_target_: imrag.agents.im_rag.IMRAG
max_rounds: 3
candidates: 10
keep: 1
learned_stopping: true
writes_first_query: false
