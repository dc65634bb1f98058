"""Builds, checks and launches the CUDA kernels in ``extensions/``. ``nn.backend`` decides on their use."""


class Unavailable(RuntimeError):
    """The kernels cannot be built, loaded or trusted here. The message says why."""
