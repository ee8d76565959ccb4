"""A stand-in for the Hugging Face Hub on loopback, with the few routes that pushing and downloading use."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "a" * 40


def _reply(files, created, url, path, body):
    """Returns JSON or a file's bytes, or None for 404."""
    if path == "/api/repos/create":
        created.append(json.loads(body))
        return {"url": f"{url}/{created[-1]['organization']}/{created[-1]['name']}"}
    if path == "/api/validate-yaml":
        return {}
    repo = next((repo for repo in created if f"/{repo['organization']}/{repo['name']}/" in f"{path}/"), None)
    if repo is None:
        return None
    if "/preupload/" in path:
        return {"files": [f | {"uploadMode": "regular", "shouldIgnore": False} for f in json.loads(body)["files"]]}
    if "/commit/" in path:
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del files[line["value"]["path"]]
        return {"commitUrl": url + re.sub("^/api/models|main$", "", path) + COMMIT, "commitOid": COMMIT}
    if "/tree/" in path:
        return [
            {"type": "file", "path": n, "size": len(c), "oid": hashlib.sha1(c).hexdigest()} for n, c in files.items()
        ]
    if found := re.search("/resolve/[^/]+/(.*)", path):
        return files.get(found[1])
    private = bool(repo.get("private")) or repo.get("visibility") == "private"
    return {"id": "any/name", "private": private, "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}


@contextmanager
def hub():
    """Yields its address, the files that it holds, and the requests that created a repository."""
    files, created = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = _reply(files, created, url, unquote(urlsplit(self.path).path), body)
            content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
            self.send_response(404 if reply is None else 200)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("ETag", f'"{hashlib.sha1(content).hexdigest()}"')
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(content)

        do_GET = do_HEAD = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield url, files, created
        finally:
            server.shutdown()
