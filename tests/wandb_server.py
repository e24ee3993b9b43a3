"""A stand-in for the W&B server on loopback. It keeps every row that it is sent, so that a repeat shows."""

import gzip
import json
import re
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USER = "ada"


@dataclass
class StoredRun:
    fields: dict = field(default_factory=dict)
    history: list = field(default_factory=list)
    summary: dict = field(default_factory=dict)
    exit_code: int | None = None

    @property
    def config(self):
        return {key: entry["value"] for key, entry in json.loads(self.fields.get("config") or "{}").items()}

    @property
    def steps(self):
        return [row["_step"] for row in self.history]


class StandIn(ThreadingHTTPServer):
    """`answering` can be cleared to make it hang, and `refuses(path, body)` gives a request an error status."""

    request_queue_size = 128

    def __init__(self, latency=0):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs, self.files, self.requests, self.writes = {}, {}, [], 0
        self.latency, self.refuses, self.answering = latency, lambda path, body: None, threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        # Killed clients drop their connections.
        if not isinstance(sys.exception(), OSError | json.JSONDecodeError):
            super().handle_error(request, address)

    def of_kind(self, kind):
        return [run for run in list(self.runs.values()) if run.fields.get("jobType") == kind]

    def table(self, run, key):
        content = json.loads(self.files[run.summary[key]["path"]])
        return [dict(zip(content["columns"], row, strict=True)) for row in content["data"]]

    def stream(self, key, body):
        run = self.runs[key]
        self.writes += 1
        files = body.get("files", {})
        run.history += map(json.loads, files.get("wandb-history.jsonl", {}).get("content", []))
        for line in files.get("wandb-summary.json", {}).get("content", []):
            run.summary = json.loads(line)
        if body.get("complete"):
            run.exit_code = body.get("exitcode", 0)
        return {"exitcode": None, "limits": {}}

    def upsert(self, given):
        self.writes += 1
        named = (given.get("entity") or USER, given.get("project"), given.get("name"))
        key = tuple(given["id"].split("/")) if given.get("id") else named
        run = self.runs.setdefault(key, StoredRun())
        run.fields |= {name: value for name, value in given.items() if value is not None}
        project = {"id": "project", "name": key[1], "entity": {"id": "entity", "name": key[0]}}
        bucket = {"id": "/".join(key), "name": key[2], "displayName": run.fields.get("displayName"), "project": project}
        return {"upsertBucket": {"bucket": bucket | {"historyLineCount": len(run.history)}}}

    def resume_status(self, given):
        key = (given.get("entity") or USER, given["project"], given["name"])
        run = self.runs.get(key)
        bucket = run and {
            "id": "/".join(key),
            "name": given["name"],
            "config": run.fields["config"],
            "wandbConfig": json.dumps(run.config["_wandb"]),
            "summaryMetrics": json.dumps(run.summary),
            "historyLineCount": len(run.history),
            "historyTail": json.dumps([json.dumps(row) for row in run.history[-1:]]),
            "eventsLineCount": 0,
            "eventsTail": "[]",
            "logLineCount": 0,
        }
        return {"model": {"id": "project", "name": given["project"], "bucket": bucket}}

    def listing(self, given):
        inside = {key[2]: run for key, run in list(self.runs.items()) if key[:2] == (given["entity"], given["project"])}
        edges = [
            {"node": {"id": name, "name": name, "summaryMetrics": json.dumps(inside[name].summary)}, "cursor": name}
            for name in json.loads(given["filters"])["name"]["$in"]
            if name in inside
        ]
        found = {"runCount": len(edges), "runs": {"edges": edges, "pageInfo": {"hasNextPage": False}}}
        return {"project": found if inside else None}

    def graphql(self, body):
        given = body.get("variables") or {}
        match re.search(r"(?:query|mutation) (\w+)", body["query"])[1]:
            case "UpsertBucket":
                return self.upsert(given)
            case "RunResumeStatus":
                return self.resume_status(given)
            case "Runs":
                return self.listing(given)
            case "CreateRunFiles":
                files = [{"name": name, "uploadUrl": f"{self.url}/storage/{name}"} for name in given["files"]]
                return {"createRunFiles": {"runID": given["run"], "uploadHeaders": [], "files": files}}
            case "ArtifactType":
                return {"project": None}
            case "CreateArtifact":
                # As for contents that the server already has. A table's rows also arrive as a file of the run.
                artifact = {"id": "artifact", "state": "COMMITTED", "artifactSequence": {"latestArtifact": None}}
                return {"createArtifact": {"artifact": artifact}}
            case "Viewer" | "GetViewer" | "GetDefaultEntity":
                return {"viewer": {"id": "user", "entity": USER, "username": USER, "teams": {"edges": []}}}
        return {}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        text = (gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body).decode()
        server.requests.append((self.path, text))
        server.answering.wait()
        time.sleep(server.latency)
        answer = {}
        if status := server.refuses(self.path, text):
            answer = {"errors": [{"message": "refused"}]}
        elif self.path == "/graphql":
            answer = {"data": server.graphql(json.loads(text))}
        elif self.path.endswith("/file_stream"):
            answer = server.stream(tuple(self.path.split("/")[2:5]), json.loads(text))
        elif self.path.startswith("/storage/"):
            server.files[self.path.removeprefix("/storage/")] = text
        reply = json.dumps(answer).encode()
        self.send_response(status or 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_PUT = do_POST

    def log_message(self, *_):
        pass
