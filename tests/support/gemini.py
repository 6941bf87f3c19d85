"""Gemini's generateContent, translated to and from the chat form that scripts are written in."""

import json


def as_chat(model, request):
    instructions = (request.get("systemInstruction") or {}).get("parts", [])
    messages = [{"role": "system", "content": part["text"]} for part in instructions]
    for content in request["contents"]:
        for part in content["parts"]:
            if result := part.get("functionResponse"):
                messages.append({"role": "tool", "content": json.dumps(result["response"])})
            else:
                role = "user" if content["role"] == "user" else "assistant"
                messages.append({"role": role, "content": part.get("text") or json.dumps(part)})
    return {"model": model, "messages": messages}


def reply(message, pieces):
    """The whole reply, and the text of its stream."""

    def response(parts, last=True):
        candidate = {"content": {"role": "model", "parts": parts}} | (
            {"finishReason": "STOP"} if last else {}
        )
        usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
        return {"candidates": [candidate], "usageMetadata": usage}

    functions = [call["function"] for call in message.get("tool_calls", [])]
    calls = [
        {"functionCall": {"name": each["name"], "args": json.loads(each["arguments"])}} for each in functions
    ]
    parts = [{"text": piece} for piece in pieces(message["content"])] + calls
    chunks = [response([part], part is parts[-1]) for part in parts]
    whole = response(([{"text": message["content"]}] if message["content"] else []) + calls)
    return whole, "".join(f"data: {json.dumps(chunk)}\r\n\r\n" for chunk in chunks)
