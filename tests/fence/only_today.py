import flightreel
from tests.support import replays


def replay(work, **options):
    """Replays a recorded graph that did nothing, and that today does the work."""
    today = []

    @flightreel.graph
    def job():
        return today[0]() if today else None

    original = replays.record(job).recording()
    today.append(work)
    return replays.replay(job, original, "job", **options)
