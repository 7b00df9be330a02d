"""Property tests are seeded and quick: a failing example is reported as found, not shrunk."""

from hypothesis import Phase, settings

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, phases=[Phase.explicit, Phase.generate]
)
settings.load_profile("quick")
