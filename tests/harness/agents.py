"""Real coding agents, from the packages that scripts/deps installs, driven by a model that follows a script."""

import json
import os
from pathlib import Path

from . import seal

INSTALLED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "snigate/agents")
HOST = "model.example.com"
KEY = "dummy-key-for-a-mock-model"


def _program(name):
    """The packages again, where every user can reach them."""
    shared = seal.SCRATCH / "agents"
    if not shared.exists():
        shared.mkdir()
        seal.mount("--bind", INSTALLED, shared)
    return shared / "node_modules/.bin" / name


def _stream(*events):
    lines = [(f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events]
    return 200, {"Content-Type": "text/event-stream"}, "".join(lines).encode()


class Agent:
    """The model makes each of `calls`, a tool's name and input, in turn. `results` is what it was told of each."""

    name = path = None

    def __init__(self, workspace, internet):
        self.workspace, self.calls, self.results = workspace, [], []
        internet.web(HOST).routes[self.path] = self._answer
        self.configure()

    @classmethod
    def is_installed(cls):
        return (INSTALLED / "node_modules/.bin" / cls.name).exists()

    def configure(self):
        pass

    def write_json(self, path, value):
        self.workspace.write(self.workspace.home / path, json.dumps(value))

    def _answer(self, request):
        body = json.loads(request.body)
        results = [json.dumps(result) for result in self.results_in(body)]
        self.results = max(self.results, results, key=len)
        # A request that offers no tools is a side errand, such as finding a title.
        call = self.calls[len(results)] if body.get("tools") and len(results) < len(self.calls) else None
        return self.reply(f"call_{len(results)}", call)

    def run(self, calls, before=(), **options):
        self.calls, self.results = calls, []
        self.process = self.workspace.run(
            *before, _program(self.name), *self.arguments, env=self.env, status=0, timeout=150, **options
        )
        assert len(self.results) == len(calls), self.process.stdout + self.process.stderr
        return self.results


class Claude(Agent):
    name, path = "claude", "/v1/messages?beta=true"
    # No tool is allowed beforehand, so a command runs only if the hook's allow stands in for the prompt.
    arguments = ("--print", "go", "--permission-mode", "default")
    env = {
        "ANTHROPIC_BASE_URL": f"http://{HOST}",
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }

    def shell(self, line):
        return "Bash", {"command": line}

    def write(self, path):
        return "Write", {"file_path": str(path), "content": "x"}

    def results_in(self, body):
        blocks = [b for m in body["messages"] if isinstance(m["content"], list) for b in m["content"]]
        return [block["content"] for block in blocks if block["type"] == "tool_result"]

    def reply(self, call_id, call):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
        if call:
            block = {"type": "tool_use", "id": call_id, "name": call[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"m_{call_id}", "type": "message", "role": "assistant", "model": "mock", "content": []}
        return _stream(
            {"type": "message_start", "message": message | {"usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        )


class Opencode(Claude):
    name, path = "opencode", "/v1/messages"
    arguments = ("run", "go")
    env = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1", "npm_config_offline": "true"}

    def configure(self):
        provider = {"options": {"baseURL": f"http://{HOST}/v1", "apiKey": KEY}, "models": {"mock": {}}}
        settings = {"provider": {"anthropic": provider}, "model": "anthropic/mock", "snapshot": False}
        self.write_json(".config/opencode/opencode.json", settings)

    def shell(self, line):
        return "bash", {"command": line, "description": "a step"}

    def write(self, path):
        return "write", {"filePath": str(path), "content": "x"}


class Codex(Agent):
    name, path = "codex", "/v1/responses"
    # The flag stands in for the user, who trusts a hook in Codex's own interface.
    arguments = ("exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "go")
    env = {"MOCK_KEY": KEY}

    def configure(self):
        self.workspace.write(
            self.workspace.home / ".codex/config.toml",
            f"""
            model = "gpt-5.5"
            model_provider = "mock"
            sandbox_mode = "danger-full-access"
            [model_providers.mock]
            name = "mock"
            base_url = "http://{HOST}/v1"
            env_key = "MOCK_KEY"
            """,
        )

    def shell(self, line):
        return "exec_command", {"cmd": line, "login": False}

    def write(self, path):
        return "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\n"

    def results_in(self, body):
        return [item["output"] for item in body["input"] if item.get("type", "").endswith("_call_output")]

    def reply(self, call_id, call):
        if not call:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]}
        elif isinstance(call[1], str):
            item = {"type": "custom_tool_call", "call_id": call_id, "name": call[0], "input": call[1]}
        else:
            item = {"type": "function_call", "call_id": call_id, "name": call[0], "arguments": json.dumps(call[1])}
        return _stream(
            {"type": "response.created", "response": {"id": call_id}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": call_id}},
        )


class Gemini(Agent):
    name, path = "gemini", "/v1beta/models/mock:streamGenerateContent?alt=sse"
    arguments = ("--model", "mock", "--yolo", "--prompt", "go")
    env = {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": f"https://{HOST}", "GEMINI_CLI_TRUST_WORKSPACE": "true"}

    def configure(self):
        settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
        self.write_json(".gemini/settings.json", settings | {"privacy": {"usageStatisticsEnabled": False}})

    def shell(self, line):
        return "run_shell_command", {"command": line}

    def write(self, path):
        return "write_file", {"file_path": str(path), "content": "x"}

    def results_in(self, body):
        parts = [part for content in body["contents"] for part in content["parts"]]
        return [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]

    def reply(self, call_id, call):
        part = {"functionCall": {"id": call_id, "name": call[0], "args": call[1]}} if call else {"text": "done"}
        return _stream({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]})
