"""Tools that call OpenAI in each way that its client offers."""

import os

import openai

import mcp_otel

options = {"base_url": os.environ["API_URL"], "api_key": "none", "max_retries": 0}
client, aclient = openai.OpenAI(**options), openai.AsyncOpenAI(**options)
MESSAGES = [{"role": "user", "content": os.environ["PROMPT"]}]
ASK = {"model": "gpt-4o", "messages": MESSAGES}
USAGE = {"stream_options": {"include_usage": True}}


def _text(chunks):
    return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)


def openai_sync(model: str = "gpt-4o", tier: str = "default"):
    answer = client.chat.completions.create(model=model, messages=MESSAGES, service_tier=tier)
    return answer.choices[0].message.content


async def openai_async(model: str = "gpt-4o"):
    answer = await aclient.chat.completions.create(model=model, messages=MESSAGES)
    return answer.choices[0].message.content


def openai_stream():
    return _text(client.chat.completions.create(**ASK, **USAGE, stream=True))


async def openai_async_stream():
    stream = await aclient.chat.completions.create(**ASK, **USAGE, stream=True)
    return _text([chunk async for chunk in stream])


def openai_stream_helper():
    with client.chat.completions.stream(**ASK, **USAGE) as stream:
        return stream.get_final_completion().choices[0].message.content


def openai_raw():
    return (
        client.chat.completions.with_raw_response.create(**ASK).parse().choices[0].message.content
    )


def openai_responses():
    return client.responses.create(model="gpt-4o", input=MESSAGES).output_text


async def openai_responses_stream():
    async with aclient.responses.stream(model="gpt-4o", input=MESSAGES) as stream:
        return (await stream.get_final_response()).output_text


def openai_stream_without_usage():
    return _text(client.chat.completions.create(**ASK, stream=True))


def openai_embed():
    client.embeddings.create(model="text-embedding-3-small", input="two", encoding_format="float")
    return "done"


def openai_image():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,UElYRUxT"}}
    parts = [image, {"type": "text", "text": "long " * 20_000}]
    client.chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": parts}])
    return "done"


def openai_in_llm_call():
    with mcp_otel.llm_call("azure.ai.openai", "my-deployment"):
        return openai_sync()
