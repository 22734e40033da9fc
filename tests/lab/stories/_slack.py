"""A Slack sink that both sides of a cut can reach."""


def settings(receiver):
    return {"sinks": {"webhooks": [{"name": "slack", "url": receiver.url, "format": "slack"}]}}


def expect(story, receiver, *headlines):
    story.expect("Slack hears of the end", lambda: len(receiver.events) >= len(headlines))
    heard = [message["text"].splitlines()[0] for message in receiver.events]
    right = len(heard) == len(headlines) and all(map(str.__contains__, heard, headlines))
    story.check("it heard of the start and the end, and of nothing else", right, heard)
