_target_: imrag.retrieval.remote.Remote
url: http://127.0.0.1:8000
