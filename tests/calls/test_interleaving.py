"""However requests interleave, a message goes only to the request that logged it and opted in."""

from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_otel.core.levels import LEVELS

TOOLS = """
    @mcp.tool()
    async def work(ctx: Context, tag: str, steps: list[tuple[str, str, int]]) -> str:
        for index, (how, level, pauses) in enumerate(steps):
            for _ in range(pauses):
                await asyncio.sleep(0)
            text = f"{tag} {index}"
            if how == "ctx":
                await ctx.log(level, text)
            elif how == "logger":
                log.log(level, text)
            elif how == "thread":
                await asyncio.to_thread(log.log, level, text)
            elif how == "gather":
                await asyncio.gather(*(ctx.log(level, text + end) for end in "abc"))
            else:
                await asyncio.create_task(ctx.session.send_log_message(level, text))
        return "done"
"""
levels = st.sampled_from(list(LEVELS))
ways = st.sampled_from(["ctx", "logger", "thread", "gather", "task"])
steps = st.lists(st.tuples(ways, levels, st.integers(0, 4)), max_size=6)


def test_any_interleaving_keeps_each_requests_messages_its_own(server):
    with server(TOOLS) as host:

        @settings(max_examples=40)
        @given(st.lists(st.tuples(st.none() | levels, steps), min_size=2, max_size=8))
        def check(plans):
            already = len(host.logs)
            requests = [
                host.start("work", tag=str(tag), steps=plan, level=level)
                for tag, (level, plan) in enumerate(plans)
            ]
            sent = 0
            for tag, (request, (level, plan)) in enumerate(zip(requests, plans, strict=True)):
                expected = [
                    f"{tag} {index}{end}"
                    for index, (how, logged_at, _) in enumerate(plan)
                    if level and LEVELS[logged_at] >= LEVELS[level]
                    for end in ("abc" if how == "gather" else [""])
                ]
                assert [
                    message for message in host.reply(request).said if message[0] == str(tag)
                ] == expected
                sent += len(expected)
            assert len(host.logs) - already == sent

        check()
