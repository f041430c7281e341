"""The items of a real conversation, as JSON. The programs' model gives them, and the direct calls store them."""

import json
from typing import Any

PICTURE = "data:image/png;base64,iVBORw0KGgo+/w=="
DOCUMENT = "data:application/pdf;base64,JVBERi0xLjQ="
LINK = "https://example.com/a?b=1&c=%20"
BINARY_TEXT = "PK\x03\x04\x00\x00\x1b[0m\ufffd"
"""What a tool gives that reads an archive as text."""

LOCAL_TOOLS = ("custom", "shell", "local_shell", "apply_patch", "computer")
HOSTED_TOOLS = (
    "web_search",
    "file_search",
    "code_interpreter",
    "image_generation",
    "mcp",
    "mcp_approval",
    "tool_search",
)
CHAT_TYPES = ("message", "function_call", "reasoning")


def output_items(act: str, call_id: str, text: str) -> list[dict[str, Any]]:
    """Returns what the model gives for an act, in the form of the Responses API."""

    def message(*parts: Any) -> dict[str, Any]:
        return {"type": "message", "role": "assistant", "status": "completed", "content": list(parts)}

    def done(kind: str, **fields: Any) -> dict[str, Any]:
        return {"type": kind, "status": "completed", **fields}

    said = {"type": "output_text", "text": text, "annotations": []}
    source = {"type": "url_citation", "url": LINK, "title": text, "start_index": 0, "end_index": 1}
    chances = [{"token": "x", "bytes": [120], "logprob": -1.9361265e-07, "top_logprobs": []}]
    summary = [{"type": "summary_text", "text": text}]
    found = [{"file_id": "file_1", "score": 0.8999999999999999, "text": text, "attributes": {"a.b": True, "$ref": 0.5}}]
    command = {"type": "exec", "command": ["ls"], "env": {}}
    patch = {"type": "create_file", "path": "a.txt", "diff": "+x\n"}
    special: dict[str, list[dict[str, Any]]] = {
        **{plain: [message(said)] for plain in ("message", "answer", "blocked", "out_of_turns")},
        "citation": [message(said | {"annotations": [source], "logprobs": chances}, said)],
        "refusal": [message({"type": "refusal", "refusal": text})],
        "reasoning": [{"type": "reasoning", "summary": summary, "encrypted_content": "gAAAAB-_" * 300 + "=="}],
        "web_search": [done("web_search_call", action={"type": "search", "query": text})],
        "file_search": [done("file_search_call", queries=[text], results=found)],
        "code_interpreter": [done("code_interpreter_call", code=text, container_id="c", outputs=None)],
        "image_generation": [done("image_generation_call", result="iVBORw0KGgo+/w==")],
        "mcp": [
            {"type": "mcp_list_tools", "server_label": "s", "tools": [{"name": "f", "input_schema": {"$defs": {}}}]},
            {"type": "mcp_call", "server_label": "s", "name": "f", "arguments": "{}", "output": text, "error": None},
        ],
        "mcp_approval": [{"type": "mcp_approval_request", "server_label": "s", "name": "f", "arguments": "{}"}],
        "tool_search": [
            done("tool_search_call", execution="server", arguments={"query": text}),
            done("tool_search_output", execution="server", tools=[]),
        ],
        "compaction": [{"type": "compaction", "encrypted_content": "gAAAAB-_=="}],
        "custom": [{"type": "custom_tool_call", "call_id": call_id, "name": act, "input": text}],
        "shell": [done("shell_call", call_id=call_id, action={"commands": ["ls"]})],
        "local_shell": [done("local_shell_call", call_id=call_id, action=command)],
        "apply_patch": [done("apply_patch_call", call_id=call_id, operation=patch)],
        "computer": [done("computer_call", call_id=call_id, action={"type": "wait"}, pending_safety_checks=[])],
    }
    arguments = json.dumps({"input": text}, ensure_ascii=False)
    return special.get(act) or [done("function_call", call_id=call_id, name=act, arguments=arguments)]


def with_ids(items: list[dict[str, Any]], stem: str, api: str) -> list[dict[str, Any]]:
    """Returns the items as the SDK has them from this API. It gives one id to all that Chat Completions can say."""
    from_chat = {"id": "__fake_id__", "provider_data": {"model": "m"}}
    return [
        item | (from_chat if api == "chat" and item["type"] in CHAT_TYPES else {"id": f"{stem}_{place}"})
        for place, item in enumerate(items)
    ]


def user_input(kind: str, says: str) -> Any:
    text = {"type": "input_text", "text": says}
    image = {"type": "input_image", "detail": "auto", "image_url": PICTURE}
    file = {"type": "input_file", "filename": "a.pdf", "file_data": DOCUMENT}
    return {
        "text": says,
        "image": [{"role": "user", "content": [text, image]}],
        "file": [{"type": "message", "role": "user", "content": [file]}],
        "developer": [{"role": "developer", "content": says}, {"role": "user", "content": says}],
    }[kind]


def stored_items(text: str) -> list[dict[str, Any]]:
    """Returns one of each kind of item that the runner stores in the programs."""
    acts = (*LOCAL_TOOLS, *HOSTED_TOOLS, "citation", "refusal", "reasoning", "compaction", "text")
    said = [item for act in acts for item in with_ids(output_items(act, "call_1", text), act, "responses")]
    chat = [item for act in ("message", "text", "reasoning") for item in output_items(act, "call_1", text)]
    parts = [
        {"type": "input_text", "text": text},
        {"type": "input_image", "detail": "low", "image_url": PICTURE},
        {"type": "input_file", "filename": "a.pdf", "file_data": DOCUMENT},
        {"type": "input_file", "file_id": "file_1"},
    ]
    printed = {"stdout": text, "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}
    screenshot = {"type": "computer_screenshot", "image_url": PICTURE}
    outputs: list[dict[str, Any]] = [
        {"type": "function_call_output", "output": parts},
        {"type": "function_call_output", "output": BINARY_TEXT},
        {"type": "custom_tool_call_output", "output": text},
        {"type": "shell_call_output", "output": [printed]},
        {"type": "local_shell_call_output", "output": text},
        {"type": "apply_patch_call_output", "output": text, "status": "completed"},
        {"type": "computer_call_output", "output": screenshot, "acknowledged_safety_checks": None},
    ]
    answers = [output | {"call_id": "call_1"} for output in outputs]
    approval = {"type": "mcp_approval_response", "approval_request_id": "mcp_approval_0", "approve": True}
    whole = [_optional_fields(item["type"], text) | item for item in (*said, *answers, approval)]
    return [*user_input("file", text), *whole, *with_ids(chat, "", "chat")]


def _optional_fields(kind: str, text: str) -> dict[str, Any]:
    """Returns the fields that the SDK's type allows, and that the scripted model and its tools leave out."""
    call = {"caller": {"type": "direct"}}
    named_call = call | {"namespace": "tools", "async": False}
    output = {"id": "output_1", "status": "completed"}
    image = {"action": "generate", "background": "opaque", "output_format": "png", "quality": "low", "size": "auto"}
    by_kind: dict[str, dict[str, Any]] = {
        "message": {"phase": "final_answer"},
        "reasoning": {"content": [{"type": "reasoning_text", "text": text}], "status": "completed"},
        "function_call": named_call,
        "function_call_output": output | call | {"name": "f", "namespace": "tools"},
        "custom_tool_call": named_call,
        "custom_tool_call_output": output | call,
        "shell_call": call | {"environment": {"type": "local"}},
        "shell_call_output": output | call | {"max_output_length": 4096},
        "local_shell_call_output": output,
        "apply_patch_call": call,
        "apply_patch_call_output": output | call,
        "computer_call": {"actions": [{"type": "wait"}]},
        "computer_call_output": output,
        "web_search_call": {"results": []},
        "tool_search_call": {"call_id": None},
        "tool_search_output": {"call_id": None},
        "image_generation_call": image | {"revised_prompt": text, "error": None, "svg_usage": None},
        "mcp_list_tools": {"error": None},
        "mcp_call": {"approval_request_id": "mcp_approval_0", "status": "completed"},
        "mcp_approval_response": {"id": "approval_1", "reason": text},
    }
    return by_kind.get(kind, {})
