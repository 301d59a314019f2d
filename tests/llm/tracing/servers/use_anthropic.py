"""Tools that call Anthropic in each way that its client offers."""

import os

import anthropic

options = {"base_url": os.environ["API_URL"], "api_key": "none", "max_retries": 0}
client, aclient = anthropic.Anthropic(**options), anthropic.AsyncAnthropic(**options)
MESSAGES = [{"role": "user", "content": os.environ["PROMPT"]}]
ASK = {"model": "claude-haiku-4-5", "messages": MESSAGES, "max_tokens": 200}


def anthropic_sync(model: str = ASK["model"]):
    return client.messages.create(**ASK | {"model": model}).content[0].text


async def anthropic_async():
    return (await aclient.messages.create(**ASK)).content[0].text


def anthropic_stream():
    events = client.messages.create(**ASK, stream=True)
    return "".join(event.delta.text for event in events if event.type == "content_block_delta")


async def anthropic_async_stream():
    events = await aclient.messages.create(**ASK, stream=True)
    return "".join(
        [event.delta.text async for event in events if event.type == "content_block_delta"]
    )


def anthropic_stream_helper():
    with client.messages.stream(**ASK) as stream:
        return "".join(stream.text_stream)


async def anthropic_async_stream_helper():
    async with aclient.messages.stream(**ASK) as stream:
        return await stream.get_final_text()


def anthropic_beta():
    return client.beta.messages.create(**ASK).content[0].text


def anthropic_cache_write():
    return client.messages.create(**ASK, system="Be brief.").content[0].text


def anthropic_cache_write_stream():
    with client.messages.stream(**ASK, system="Be brief.") as stream:
        return stream.get_final_text()


def anthropic_stream_left_early():
    with client.messages.stream(**ASK) as stream:
        return next(iter(stream.text_stream))


def anthropic_count():
    return client.messages.count_tokens(model=ASK["model"], messages=MESSAGES).input_tokens
