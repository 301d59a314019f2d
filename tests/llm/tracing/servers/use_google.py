"""Tools that call Google in each way that its client offers."""

import os

from google import genai

client = genai.Client(api_key="none", http_options={"base_url": os.environ["API_URL"]})
PROMPT = os.environ["PROMPT"]
ASK = {"model": "gemini-2.5-flash", "contents": PROMPT}


def add(a: int, b: int) -> int:
    return a + b


SHARED_CONFIG = genai.types.GenerateContentConfig(tools=[add])


def google_sync(model: str = ASK["model"]):
    return client.models.generate_content(model=model, contents=PROMPT).text


async def google_async():
    return (await client.aio.models.generate_content(**ASK)).text


def google_stream():
    return "".join(chunk.text or "" for chunk in client.models.generate_content_stream(**ASK))


async def google_async_stream():
    stream = await client.aio.models.generate_content_stream(**ASK)
    return "".join([chunk.text or "" async for chunk in stream])


def google_chat():
    return client.chats.create(model=ASK["model"]).send_message(PROMPT).text


def google_interaction():
    return client.interactions.create(model=ASK["model"], input=PROMPT).steps[0].content[0].text


async def google_interaction_stream():
    events = await client.aio.interactions.create(model=ASK["model"], input=PROMPT, stream=True)
    return [event async for event in events][-1].interaction.steps[0].content[0].text


def google_embed():
    client.models.embed_content(model="gemini-embedding-001", contents="two")
    return "done"


def google_functions():
    text = client.models.generate_content(**ASK, config=SHARED_CONFIG).text
    assert SHARED_CONFIG.tools == [add]
    return text


def google_chat_functions():
    return client.chats.create(model=ASK["model"], config=SHARED_CONFIG).send_message(PROMPT).text
