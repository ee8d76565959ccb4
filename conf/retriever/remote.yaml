_target_: imrag.retrieval.remote.Remote
url: http://127.0.0.1:8000
timeout: 60.0
retries: 3
batch_size: 64
