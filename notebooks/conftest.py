"""``pytest --nbval notebooks`` compares every printed number and every picture's text form."""

collect_ignore = ["sources", "assignments"]

# These hold pixels, or repeat the text form in markup that changes with the libraries' versions.
UNCOMPARED = ("application/vnd.plotly.v1+json", "image/png", "text/html")


def pytest_collectstart(collector):
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += UNCOMPARED
